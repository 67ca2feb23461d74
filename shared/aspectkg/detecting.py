"""Objects in pictures, as a detector reports them."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import BaseModel

from aspectkg.errors import ErrorInfo
from aspectkg.jobs import JobRequest, Report
from aspectkg.vectors import ImageInfo, Vectors


class Box(BaseModel):
    """In pixels of the upright picture, from its top left corner."""

    x: float
    y: float
    width: float
    height: float


class Mask(BaseModel):
    """COCO's compressed run-length encoding, over the whole upright picture."""

    height: int
    width: int
    counts: str


class Detection(BaseModel):
    category: str
    category_id: int
    """The model's own number for the category: COCO's, for a COCO model."""
    confidence: float
    box: Box
    mask: Mask | None = None


class Detected(BaseModel):
    image: ImageInfo
    detections: list[Detection]
    """The most confident first."""


class Detector(Protocol):
    """Finds objects in pictures. Its model is loaded at the first use."""

    def detector(self) -> str:
        """The identity of the model in use. It loads nothing."""

    def detect(self, images: Sequence[bytes], min_confidence: float) -> list[Detected | ErrorInfo]:
        """One outcome for each input, in order."""

    def embed_crops(self, image: bytes, boxes: Sequence[Box]) -> Vectors:
        """The image model's vector for each box. The picture is decoded once."""

    def study(self, job_id: str, request: JobRequest) -> Report:
        """Fine-tunes a Mask R-CNN on COCO-format data, and adopts it if it wins."""
