"""Distinct pictures, and their thumbnails."""

import io
import random
from functools import cache
from importlib.metadata import distribution

from PIL import Image


def encode(image, kind, quality=88):
    buffer = io.BytesIO()
    image = image.convert("RGB" if kind == "JPEG" else "RGBA")
    image.save(buffer, kind, quality=quality, compress_level=1)
    return buffer.getvalue()


@cache
def pattern(seed, width=640, kind="JPEG"):
    """Random blocks, which differ from each other even to a perceptual hash."""
    blocks = Image.frombytes("RGB", (8, 6), random.Random(seed).randbytes(8 * 6 * 3))
    return encode(blocks.resize((width, width * 3 // 4), Image.Resampling.NEAREST), kind)


@cache
def photograph(name):
    data = distribution("scikit-image").locate_file(f"skimage/data/{name}").read_bytes()
    return resized(data, 800, "JPEG")


@cache
def resized(data, width, kind=None, quality=88):
    image = Image.open(io.BytesIO(data))
    size = (width, max(1, round(image.height * width / image.width)))
    return encode(image.convert("RGBA").resize(size), kind or image.format, quality)
