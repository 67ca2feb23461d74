"""Fits a picture to a model's input, as open_clip's own transform does."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, field_validator
from torch.nn.functional import interpolate

from aspectkg.vectors import ImageInfo

Pixels = NDArray[np.uint8]
"""Height, width and channel, after an axis of pictures in a batch."""

MOST_ELONGATION = 8
"""A picture that is longer than this, against the frame, is a strip."""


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

    @property
    def filter(self) -> str:
        return "bilinear" if self.interpolation == "bilinear" else "bicubic"

    def fit(self, image: Image.Image, info: ImageInfo, exact: bool = True) -> Pixels:
        """`image` may be reduced; `info` has the size that decides the rounding.

        Unless `exact`, a few values in a thousand may be off by one, for a quarter of the time.
        """
        resample = Image.Resampling[self.filter.upper()]
        height, width = self.size
        full_width, full_height, left, top = self.window(info)
        right, bottom = left + width, top + height
        if self.resize_mode == "longest":
            canvas = Image.new("RGB", (width, height), (self.fill_color,) * 3)
            canvas.paste(image.resize((full_width, full_height), resample), (-left, -top))
            return np.asarray(canvas)
        if full_width * full_height > MOST_ELONGATION * width * height:
            # Of a strip, resize only what the crop keeps. That rounds a little differently.
            x, y = image.width / full_width, image.height / full_height
            box = left * x, top * y, min(right * x, image.width), min(bottom * y, image.height)
            return np.asarray(image.resize((width, height), resample, box))
        if exact:
            resized = np.asarray(image.resize((full_width, full_height), resample))
        else:
            batch = torch.from_numpy(np.array(image))[None].permute(0, 3, 1, 2)
            batch = interpolate(batch, (full_height, full_width), mode=self.filter, antialias=True)
            resized = batch[0].permute(1, 2, 0).numpy()
        return resized[top:bottom, left:right]

    def window(self, info: ImageInfo) -> tuple[int, int, int, int]:
        """The width and height that a picture is resized to, and the frame's left and top in it."""
        height, width = self.size
        full_width, full_height = self._resized(info)
        centre = math.ceil if self.resize_mode == "longest" else round
        left, top = centre((full_width - width) / 2), centre((full_height - height) / 2)
        return full_width, full_height, left, top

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
