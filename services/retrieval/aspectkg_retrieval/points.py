"""What Qdrant Edge and a Qdrant server have in common."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence

from aspectkg.errors import DamagedVectorsError
from aspectkg.vectors import Space

COLLECTION = re.compile(r"[a-z]+-[0-9a-f]{16}")
# The payload: a point's own id has room for only half of ours.
ID, TAGS = "id", "tags"
REMEDY = "Run `aspectkg check --repair` to make them again."
_LEAST_RESCORED = 100


def point_id(name: str) -> str:
    return str(uuid.UUID(hex=name[:32].ljust(32, "0")))


def by_tags(tagged: Iterable[tuple[str, Sequence[str]]]) -> dict[tuple[str, ...], list[str]]:
    """The points that share each set of tags, since one operation sets them all."""
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, tags in tagged:
        alike[tuple(tags)].append(point_id(name))
    return alike


def oversampling(limit: int) -> float:
    """For each hit, how many of the best by quantised score get their exact score."""
    return max(3, _LEAST_RESCORED / limit)


def missing(space: Space) -> DamagedVectorsError:
    return DamagedVectorsError(f"The vectors of {space.name} are missing. {REMEDY}")
