"""Where one box lies in relation to another."""

from collections.abc import Callable

from aspectkg.detecting import Box

_MOSTLY = 0.9


def _shared(a: Box, b: Box) -> float:
    width = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    height = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    return max(width, 0) * max(height, 0)


def _inside(a: Box, b: Box) -> bool:
    area = a.width * a.height
    return 0 < area < b.width * b.height and _shared(a, b) >= _MOSTLY * area


def _before(start: float, length: float, other_start: float, other_length: float) -> bool:
    """Each one's middle is clear of the other."""
    return start + length / 2 < other_start and start + length < other_start + other_length / 2


PLACED: dict[str, Callable[[Box, Box], bool]] = {
    "left_of": lambda a, b: _before(a.x, a.width, b.x, b.width),
    "right_of": lambda a, b: _before(b.x, b.width, a.x, a.width),
    "above": lambda a, b: _before(a.y, a.height, b.y, b.height),
    "below": lambda a, b: _before(b.y, b.height, a.y, a.height),
    "inside": _inside,
    "contains": lambda a, b: _inside(b, a),
    "overlaps": lambda a, b: _shared(a, b) > 0,
}
