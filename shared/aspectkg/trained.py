"""Where a trained model is kept, so that every replica finds it."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

from aspectkg.blobs import BlobStore
from aspectkg.interfaces import Metadata

MODELS = "models"
Model = TypeVar("Model")


class Adopted(Generic[Model]):
    """One for each task and encoder, since weights don't carry over between encoders."""

    def __init__(
        self,
        metadata: Metadata,
        blobs: BlobStore,
        task: str,
        encoder: str,
        read: Callable[[bytes | None], Model],
    ) -> None:
        """`read` gives the default for None."""
        self._metadata = metadata
        self._blobs = blobs
        self._task = task
        self._name = f"{task} {encoder}"
        self._load = lru_cache(1)(lambda key: read(blobs.get(key) if key else None))

    def key(self) -> str | None:
        return self._metadata.model(self._name)

    def current(self) -> Model:
        return self._load(self.key())

    def keep(self, data: bytes, suffix: str) -> str:
        """Stores a model without using it, and returns its key."""
        key = f"{MODELS}/{self._task}-{hashlib.sha256(data).hexdigest()[:16]}.{suffix}"
        self._blobs.put(key, data)
        return key

    def adopt(self, data: bytes, suffix: str) -> str:
        key = self.keep(data, suffix)
        self._metadata.set_model(self._name, key)
        return key
