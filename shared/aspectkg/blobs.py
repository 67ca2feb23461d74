"""Files by name, in a folder or an object store."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore

from aspectkg.errors import NotFoundError, UnavailableError
from aspectkg.names import digest, image_id

DERIVED = "derived"


def derived_folder(entity_id: str) -> str:
    """Holds what is worked out from an entity, and can be again."""
    return f"{DERIVED}/{digest(entity_id)}"


def _image_key(image: str) -> str:
    return f"images/{image[:2]}/{image}"


class BlobStore:
    """A write appears whole or not at all."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    @classmethod
    def in_folder(cls, folder: Path) -> "BlobStore":
        return cls(LocalStore(folder, mkdir=True))

    def put(self, key: str, data: bytes) -> None:
        try:
            self._store.put(key, data, use_multipart=False)
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"A file can't be stored: {cause}") from error

    def get(self, key: str) -> bytes:
        try:
            return bytes(self._store.get(key).bytes())
        except FileNotFoundError:
            raise NotFoundError(
                f"The file {key} is missing. Run `aspectkg check --repair`."
            ) from None

    def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError):
            return self._store.head(key)["size"]
        return None

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                self._store.delete(key)

    def keys(self, folder: str) -> list[str]:
        return [
            entry["path"] for chunk in self._store.list(folder, chunk_size=1000) for entry in chunk
        ]

    def put_image(self, data: bytes) -> str:
        """Stores an image file under the SHA-256 of its bytes, and returns that id."""
        image = image_id(data)
        # The size tells a whole file from one that a power cut left short.
        if self.size(_image_key(image)) != len(data):
            self.put(_image_key(image), data)
        return image

    def get_image(self, image: str) -> bytes:
        return self.get(_image_key(image))

    def delete_images(self, images: Sequence[str]) -> None:
        self.delete(map(_image_key, images))

    def image_ids(self) -> list[str]:
        return [key.rpartition("/")[2] for key in self.keys("images")]
