"""What the embedding and retrieval services exchange."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from aspectkg.errors import ErrorInfo
from aspectkg.names import digest

Vectors = NDArray[np.float32]
"""Rows of unit length."""

IMAGES = "images"
PASSAGES = "passages"


class Space(BaseModel):
    """Vectors of one kind from one model. Two spaces never share a collection."""

    model_config = ConfigDict(frozen=True)

    name: str
    model: str

    @property
    def collection(self) -> str:
        return f"{self.name}-{digest(self.model)}"


class ImageInfo(BaseModel):
    """A picture as a person sees it: the size is after rotation."""

    media_type: str
    width: int
    height: int


@dataclass(frozen=True)
class ImageVectors:
    outcomes: list[ImageInfo | ErrorInfo]
    """One for each input, in order."""
    vectors: Vectors
    """One row for each `ImageInfo` among the outcomes, in order."""


class Hit(BaseModel):
    id: str
    score: float


def unit(rows: Vectors) -> Vectors:
    scaled: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9)
    return scaled


def stacked(parts: Sequence[Vectors]) -> Vectors:
    """Single vectors or blocks of them, as rows."""
    filled = [part for part in parts if len(part)]
    return np.vstack(filled) if filled else np.empty((0, 0), np.float32)
