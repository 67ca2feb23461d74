"""What every kind of detection model gives, and how that becomes `Detected`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from aspectkg import pictures
from aspectkg.detecting import Box, Detected, Detection, Mask
from aspectkg.errors import ErrorInfo, InvalidInputError, ModelError
from aspectkg.formats import masks
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo

# Models see at most about this many pixels on the shorter side.
_MODEL_SIDE = 800
# A thinner picture would be resized to nothing.
_MOST_ELONGATION = 20


class Find(NamedTuple):
    category_id: int
    category: str
    confidence: float
    corners: list[float] | None
    """Left, top, right and bottom, in the picture that the model was given. None: the mask's."""
    mask: Tensor | None = None
    """Probabilities over the whole picture, at any resolution."""


Finder = Callable[[Image.Image, float], Iterable[Find]]
"""Takes a picture, and the least confidence."""


def require_finite(*outputs: Tensor) -> None:
    if not all(output.isfinite().all() for output in outputs):
        raise ModelError(
            "The detector gives numbers that are not finite. Try ASPECTKG_PRECISION=fp32;"
            " if that fails too, its weights are damaged."
        )


def open_picture(data: bytes, settings: Settings) -> tuple[Image.Image, ImageInfo]:
    """Perhaps reduced or squashed: a place in it scales by its size over the info's."""
    image, info = pictures.decode(data, settings, _MODEL_SIDE, use_profile=False)
    longest = _MOST_ELONGATION * min(image.size)
    return image.resize((min(image.width, longest), min(image.height, longest))), info


@torch.inference_mode()
def detect_one(
    finder: Finder, data: bytes, min_confidence: float, settings: Settings
) -> Detected | ErrorInfo:
    try:
        image, info = open_picture(data, settings)
    except InvalidInputError as error:
        return error.info
    detections = []
    for find in finder(image, min_confidence):
        mask = None if find.mask is None else _enlarged(find.mask, info)
        box = _scaled(find.corners, image, info) if find.corners else mask and masks.bounds(mask)
        if box and box.width > 0 and box.height > 0:
            detections.append(
                Detection(
                    category=find.category,
                    category_id=find.category_id,
                    confidence=find.confidence,
                    box=box,
                    mask=mask,
                )
            )
    return Detected(image=info, detections=sorted(detections, key=lambda d: -d.confidence))


def _scaled(corners: list[float], image: Image.Image, info: ImageInfo) -> Box:
    shares = (np.reshape(corners, (2, 2)) / image.size).clip(0, 1)
    start, end = (shares * (info.width, info.height)).round(2)
    width, height = (end - start).round(2)
    return Box(x=start[0], y=start[1], width=width, height=height)


def _enlarged(probabilities: Tensor, info: ImageInfo) -> Mask | None:
    """In bytes, since the picture may be huge, and turned, since COCO's runs go down columns."""
    levels = Image.fromarray(probabilities.T.mul(255).round().byte().contiguous().cpu().numpy())
    inside = np.asarray(levels.resize((info.height, info.width), Image.Resampling.BILINEAR)) > 127
    return masks.from_pixels(inside.T) if inside.any() else None
