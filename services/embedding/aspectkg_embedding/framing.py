"""Fits a picture to a model's input, as open_clip's own transform does."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, field_validator

from aspectkg.vectors import ImageInfo

Pixels = NDArray[np.uint8]
"""Height, width and channel, after an axis of pictures in a batch."""

_MAX_RESIZED_PIXELS = 4_000_000


class Framing(BaseModel):
    """open_clip's preprocessing configuration."""

    size: tuple[int, int]
    """Height and width."""
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    interpolation: str
    resize_mode: str
    fill_color: int

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, size: object) -> object:
        return (size, size) if isinstance(size, int) else size

    def fit(self, image: Image.Image, info: ImageInfo) -> Pixels:
        """`image` may be reduced; `info` has the size that decides the rounding."""
        bilinear = self.interpolation == "bilinear"
        resample = Image.Resampling.BILINEAR if bilinear else Image.Resampling.BICUBIC
        height, width = self.size
        full_width, full_height = self._resized(info)
        if self.resize_mode == "longest":
            canvas = Image.new("RGB", (width, height), (self.fill_color,) * 3)
            corner = (width - full_width) // 2, (height - full_height) // 2
            canvas.paste(image.resize((full_width, full_height), resample), corner)
            return np.asarray(canvas)
        left, top = round((full_width - width) / 2), round((full_height - height) / 2)
        crop = left, top, left + width, top + height
        if full_width * full_height <= _MAX_RESIZED_PIXELS:
            return np.asarray(image.resize((full_width, full_height), resample).crop(crop))
        # A long strip: resize only what the crop keeps. That rounds a little differently.
        x, y = image.width / full_width, image.height / full_height
        box = left * x, top * y, min(crop[2] * x, image.width), min(crop[3] * y, image.height)
        return np.asarray(image.resize((width, height), resample, box))

    def _resized(self, info: ImageInfo) -> tuple[int, int]:
        height, width = self.size
        if self.resize_mode == "squash":
            return width, height
        if self.resize_mode == "shortest" and width == height:
            short = min(info.width, info.height)
            return width * info.width // short, height * info.height // short
        pick = max if self.resize_mode == "longest" else min
        ratio = pick(info.width / width, info.height / height)
        return max(1, round(info.width / ratio)), max(1, round(info.height / ratio))
