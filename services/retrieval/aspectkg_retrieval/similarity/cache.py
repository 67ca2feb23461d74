"""What is slow to make or fetch, and belongs to no graph."""

import io
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from aspectkg.blobs import BlobStore
from aspectkg.errors import NotFoundError
from aspectkg.names import digest
from aspectkg.vectors import Vectors


class ArrayCache:
    def __init__(self, open_store: Callable[[], BlobStore]) -> None:
        self._open_store = open_store

    def get(self, *key: str) -> Vectors | None:
        with suppress(NotFoundError, ValueError, EOFError):
            array: Vectors = np.load(io.BytesIO(self._open_store().get(_name(key))))
            return array
        return None

    def put(self, array: Vectors, *key: str) -> None:
        np.save(file := io.BytesIO(), array)
        self._open_store().put(_name(key), file.getvalue())


def _name(key: tuple[str, ...]) -> str:
    return f"similarity/{digest(*key)}.npy"
