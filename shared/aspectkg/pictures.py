"""Picture files as a person sees them. Pillow is imported only when one is decoded."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aspectkg.errors import ErrorInfo, InvalidInputError, TooLargeError
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, ImageVectors, Vectors

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp", ".bmp", ".ico"}
    | {".avif", ".avifs", ".heic", ".heif", ".hif", ".tif", ".tiff", ".jp2", ".j2k", ".jpx"}
    | {".svg", ".svgz"}
)

_SIDE = 32
_SHAPE_TOLERANCE = 0.03
_MEAN_DIFFERENCE, _LARGEST_DIFFERENCE = 3, 28
_LEAST_CORRELATION = 0.99


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def picture_files(sources: Iterable[str | Path]) -> Iterator[tuple[str, Path]]:
    """Each file, and the pictures in and beneath each folder, with their names within it."""
    for source in map(Path, sources):
        if not source.is_dir():
            yield source.name, source
            continue
        found = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
        shown = (p for p in found if is_picture(p) and not any(x[0] == "." for x in p.parts))
        yield from ((name, source / name) for name in sorted(path.as_posix() for path in shown))


def read_picture(file: Path, max_bytes: int) -> bytes:
    try:
        if file.stat().st_size > max_bytes:
            raise TooLargeError(f"{file.name} has more than the limit of {max_bytes:,} bytes.")
        return file.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"It can't be read: {error.strerror}.") from None


def decode(
    data: bytes, settings: Settings, min_side: int | None = None, *, use_profile: bool = True
) -> tuple["Image", ImageInfo]:
    """The first frame, upright, in sRGB, on white. The format is told from the bytes.

    With `min_side`, a big picture may come back reduced, but with no side shorter than that.
    The info always has the full size. Without `use_profile`, RGB and grey values stay as they are
    stored, whatever the ICC profile says. Raises `UnreadableImageError` or `TooLargeError`.
    """
    from aspectkg import decoding

    return decoding.decode(data, settings, min_side, use_profile)


def each_vector(
    images: Iterable[bytes], read: Callable[[bytes], tuple[ImageInfo, Vectors]]
) -> ImageVectors:
    """A picture that can't be read is reported, and costs the others nothing."""
    outcomes: list[ImageInfo | ErrorInfo] = []
    rows = []
    for data in images:
        try:
            info, row = read(data)
        except InvalidInputError as error:
            outcomes.append(error.info)
        else:
            outcomes.append(info)
            rows.append(row)
    return ImageVectors(outcomes, np.stack(rows) if rows else np.empty((0, 0), np.float32))


def thumbnail(data: bytes, size: int, settings: Settings) -> bytes:
    """A JPEG with no side longer than `size`, and none of the original's metadata."""
    image, _ = decode(data, settings, min_side=2 * size)
    image.thumbnail((size, size))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


@dataclass(frozen=True)
class Likeness:
    """Tells whether two files are one picture in another size or encoding.

    It is a tiny copy in colour: a hash of the outline would also merge colour casts, and maps.
    """

    shape: float
    pixels: bytes

    @classmethod
    def of(cls, data: bytes, settings: Settings) -> "Likeness":
        from PIL.Image import Resampling

        image, info = decode(data, settings, min_side=4 * _SIDE)
        tiny = image.resize((_SIDE, _SIDE), Resampling.BILINEAR)
        return cls(info.width / info.height, tiny.tobytes())

    def matches(self, other: "Likeness") -> bool:
        if abs(self.shape / other.shape - 1) > _SHAPE_TOLERANCE:
            return False
        ours, theirs = (np.frombuffer(x.pixels, np.uint8).astype(np.float32) for x in (self, other))
        differences = np.abs(ours - theirs)
        if differences.mean() > _MEAN_DIFFERENCE or differences.max() > _LARGEST_DIFFERENCE:
            return False
        # Two pages of print differ little once they are this small, but they don't vary together.
        ours, theirs = ours - ours.mean(), theirs - theirs.mean()
        return bool(
            ours @ theirs >= _LEAST_CORRELATION * np.linalg.norm(ours) * np.linalg.norm(theirs)
        )
