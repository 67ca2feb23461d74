"""Picture files as a person sees them. Pillow is imported only when one is decoded."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from aspectkg.settings import Settings

if TYPE_CHECKING:
    from PIL.Image import Image

    from aspectkg.vectors import ImageInfo

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp", ".bmp", ".ico"}
    | {".avif", ".avifs", ".heic", ".heif", ".hif", ".tif", ".tiff", ".jp2", ".j2k", ".jpx"}
    | {".svg", ".svgz"}
)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def decode(
    data: bytes, settings: Settings, min_side: int | None = None, *, use_profile: bool = True
) -> tuple["Image", "ImageInfo"]:
    """The first frame, upright, in sRGB, on white. The format is told from the bytes.

    With `min_side`, a big picture may come back reduced, but with no side shorter than that.
    The info always has the full size. Without `use_profile`, RGB and grey values stay as they are
    stored, whatever the ICC profile says. Raises `UnreadableImageError` or `TooLargeError`.
    """
    from aspectkg import decoding

    return decoding.decode(data, settings, min_side, use_profile)


def thumbnail(data: bytes, size: int, settings: Settings) -> bytes:
    """A JPEG with no side longer than `size`, and none of the original's metadata."""
    image, _ = decode(data, settings, min_side=2 * size)
    image.thumbnail((size, size))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
