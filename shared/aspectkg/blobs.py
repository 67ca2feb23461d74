"""Files by name, in a folder or an object store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from obstore.store import LocalStore, ObjectStore

from aspectkg.errors import NotFoundError
from aspectkg.names import image_id


def _image_key(image: str) -> str:
    return f"images/{image[:2]}/{image}"


class BlobStore:
    """A write appears whole or not at all."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    @classmethod
    def in_folder(cls, folder: Path) -> "BlobStore":
        return cls(LocalStore(folder, mkdir=True))

    def put_image(self, data: bytes) -> str:
        """Stores an image file under the SHA-256 of its bytes, and returns that id."""
        image = image_id(data)
        # The size tells a whole file from one that a power cut left short.
        with suppress(FileNotFoundError):
            if self._store.head(_image_key(image))["size"] == len(data):
                return image
        self._store.put(_image_key(image), data, use_multipart=False)
        return image

    def get_image(self, image: str) -> bytes:
        try:
            return bytes(self._store.get(_image_key(image)).bytes())
        except FileNotFoundError:
            raise NotFoundError(
                f"The file of image {image} is missing. Run `aspectkg check --repair`."
            ) from None

    def delete_images(self, images: Sequence[str]) -> None:
        for image in images:
            with suppress(FileNotFoundError):
                self._store.delete(_image_key(image))

    def image_ids(self) -> Iterator[str]:
        for chunk in self._store.list("images", chunk_size=1000):
            yield from (entry["path"].rpartition("/")[2] for entry in chunk)
