"""Files by name, in a folder or an object store."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from aspectkg.batching import batches, read_ahead
from aspectkg.errors import InvalidInputError, NotFoundError, OutageError, UnavailableError
from aspectkg.names import digest, image_id

DERIVED = "derived"

_S3_URL = re.compile(r"s3://[\w.-]+(/[^?#@]*)?")
_READ_AHEAD = 8


def derived_folder(entity_id: str) -> str:
    """Holds what is worked out from an entity, and can be again."""
    return f"{DERIVED}/{digest(entity_id)}"


def _image_key(image: str) -> str:
    return f"images/{image[:2]}/{image}"


def _s3_failure(bucket: str, text: str) -> UnavailableError | None:
    """None if only a file is missing. The reply's own text may quote credentials."""
    reply = re.search(r"status code: (\d{3})", text)
    if not reply:
        return OutageError(f"The object store with the bucket {bucket} does not answer.")
    status = int(reply[1])
    code = named[1] if (named := re.search(r"<Code>(\w+)</Code>", text)) else ""
    # A reply to HEAD has no body. Any other 404 without the code may be a proxy's.
    if status == 404 and (code == "NoSuchKey" or "performing HEAD" in text):
        return None
    if code == "NoSuchBucket":
        return UnavailableError(f"The bucket {bucket} does not exist (ASPECTKG_BLOB_URL).")
    answer = f"The object store answered {f'{status} {code}'.strip()} for the bucket {bucket}."
    if status in (401, 403):
        return UnavailableError(
            f"{answer} Check its name, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    passing = status >= 500 or status in (404, 408, 409, 429) or code == "RequestTimeout"
    return OutageError(answer) if passing else UnavailableError(answer)


class BlobStore:
    """A write appears whole or not at all."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    @classmethod
    def in_folder(cls, folder: Path) -> "BlobStore":
        return cls(LocalStore(folder, mkdir=True))

    @classmethod
    def at(cls, url: str) -> "BlobStore":
        """`s3://bucket/prefix`, with the `AWS_*` variables, or a folder. Makes no request."""
        if url and "://" not in url:
            return cls.in_folder(Path(url))
        if not _S3_URL.fullmatch(url):
            raise InvalidInputError("ASPECTKG_BLOB_URL must be s3://bucket/prefix or a folder.")
        plain = os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1")
        endpoints = (value for name, value in os.environ.items() if name.startswith("AWS_ENDPOINT"))
        if not plain and any(endpoint.startswith("http:") for endpoint in endpoints):
            raise InvalidInputError("An S3 endpoint without TLS needs AWS_ALLOW_HTTP=true.")
        try:
            store = S3Store.from_url(
                url.rstrip("/"),
                client_options={"allow_http": plain, "connect_timeout": "3s", "timeout": "60s"},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)},
            )
        except (BaseError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InvalidInputError(f"The object store's settings are wrong: {cause}") from None
        return cls(store)

    def put(self, key: str, data: bytes) -> None:
        with self._failures("stored"):
            self._store.put(key, data, use_multipart=False)

    def get(self, key: str) -> bytes:
        with suppress(FileNotFoundError), self._failures("read", may_be_missing=True):
            return bytes(self._store.get(key).bytes())
        raise NotFoundError(f"The file {key} is missing. Run `aspectkg check --repair`.")

    def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError), self._failures("read", may_be_missing=True):
            return self._store.head(key)["size"]
        return None

    def delete(self, keys: Iterable[str]) -> None:
        # In a folder, a missing file would end its batch.
        for some in batches(keys, 1000 if isinstance(self._store, S3Store) else 1):
            with suppress(FileNotFoundError), self._failures("deleted", may_be_missing=True):
                self._store.delete(some)

    def keys(self, folder: str) -> list[str]:
        return sorted(self._each_key(folder))

    def _each_key(self, folder: str) -> Iterator[str]:
        with self._failures("listed"):
            for chunk in self._store.list(folder, chunk_size=1000):
                yield from (entry["path"] for entry in chunk)

    def require_reachable(self) -> None:
        self.keys("probe")  # Unlike `size`, this notices a missing bucket.

    def put_image(self, data: bytes) -> str:
        """Stores an image file under the SHA-256 of its bytes, and returns that id."""
        image = image_id(data)
        # The size tells a whole file from one that a power cut left short.
        if self.size(_image_key(image)) != len(data):
            self.put(_image_key(image), data)
        return image

    def get_image(self, image: str) -> bytes:
        return self.get(_image_key(image))

    def get_images(self, images: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        """In order, with None for a missing one. Fetches a few ahead of the reader, at once."""

        def fetch(image: str) -> tuple[str, bytes | None]:
            with suppress(NotFoundError):
                return image, self.get_image(image)
            return image, None

        return read_ahead(fetch, images, _READ_AHEAD)

    def delete_images(self, images: Sequence[str]) -> None:
        self.delete(map(_image_key, images))

    def image_ids(self) -> list[str]:
        return sorted(self.each_image_id())

    def each_image_id(self) -> Iterator[str]:
        return (key.rpartition("/")[2] for key in self._each_key("images"))

    @contextmanager
    def _failures(self, done: str, may_be_missing: bool = False) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if isinstance(self._store, S3Store):
                reply = str(error).partition("Debug source:")[0]
                if failure := _s3_failure(self._store.config["bucket"], reply):
                    raise failure from None
            if may_be_missing and isinstance(error, FileNotFoundError):
                raise
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"A file can't be {done}: {cause}") from error
