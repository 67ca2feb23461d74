"""COCO's three forms of a mask. pycocotools trusts its input, so all is checked before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aspectkg.detecting import Box, Mask
from aspectkg.errors import InvalidInputError, TooLargeError

MOST_PIXELS = 100_000_000
LONGEST_SIDE = 65_535
_LONGEST_OUTLINE = 50
"""In perimeters of the picture. Drawing takes memory by the outline's length."""
_MOST_POLYGONS = 1000


def _require_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise InvalidInputError("Its mask has no size.")
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise TooLargeError(
            f"A mask has at most {MOST_PIXELS:,} pixels, and {LONGEST_SIDE:,} on a side."
        )


def _expand(counts: str) -> list[int]:
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 25:
            raise InvalidInputError("Its mask is not in COCO's compressed encoding.")
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    if shift:
        raise InvalidInputError("Its mask is cut short.")
    return runs


def from_runs(counts: str | Sequence[int], width: int, height: int) -> Mask:
    _require_size(width, height)
    runs = _expand(counts) if isinstance(counts, str) else counts
    if sum(runs) != width * height or min(runs) < 0:
        raise InvalidInputError(f"Its mask's runs don't add up to {width} x {height} pixels.")
    if not isinstance(counts, str):
        from pycocotools import mask as coco

        plain: Any = {"size": [height, width], "counts": list(runs)}
        packed: Any = coco.frPyObjects(plain, height, width)
        counts = packed["counts"].decode()
    return Mask(height=height, width=width, counts=counts)


def from_polygons(polygons: Sequence[Sequence[float]], width: int, height: int) -> Mask | None:
    """None if no polygon has three corners."""
    from pycocotools import mask as coco

    _require_size(width, height)
    if any(len(polygon) % 2 for polygon in polygons):
        raise InvalidInputError("A polygon has an odd number of coordinates.")
    drawn: Any = [list(polygon) for polygon in polygons if len(polygon) >= 6]
    if len(drawn) > _MOST_POLYGONS:
        raise TooLargeError(f"A mask has at most {_MOST_POLYGONS:,} polygons.")
    size, outline = np.array([width, height]), 0.0
    for corners in (np.reshape(polygon, (-1, 2)) for polygon in drawn):
        if not ((corners >= -size) & (corners <= 2 * size)).all():
            raise InvalidInputError("A polygon lies far outside the picture.")
        outline += np.abs(corners - np.roll(corners, 1, axis=0)).max(axis=1).sum()
    if outline > _LONGEST_OUTLINE * 2 * (width + height):
        raise TooLargeError(f"Its outline is over {_LONGEST_OUTLINE} times the picture's.")
    if not drawn:
        return None
    merged: Any = coco.merge(coco.frPyObjects(drawn, height, width))
    return Mask(height=height, width=width, counts=merged["counts"].decode())


def from_pixels(inside: NDArray[np.bool_]) -> Mask:
    from pycocotools import mask as coco

    packed: Any = coco.encode(np.asfortranarray(inside).view(np.uint8))
    return Mask(height=inside.shape[0], width=inside.shape[1], counts=packed["counts"].decode())


def as_coco(mask: Mask) -> Any:
    """As a `segmentation`, and as pycocotools takes it."""
    return {"size": [mask.height, mask.width], "counts": mask.counts}


def area(mask: Mask) -> int:
    return sum(_expand(mask.counts)[1::2])


def bounds(mask: Mask) -> Box:
    from pycocotools import mask as coco

    x, y, width, height = coco.toBbox(as_coco(mask)).tolist()
    return Box(x=x, y=y, width=width, height=height)
