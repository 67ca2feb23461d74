"""How vectors are named in Qdrant, whether in Edge or on a server."""

import re
import uuid

from aspectkg.errors import DamagedVectorsError
from aspectkg.vectors import Space

COLLECTION = re.compile(r"[a-z]+-[0-9a-f]{16}")
# The payload: a point's own id has room for only half of ours.
ID, TAGS = "id", "tags"
REMEDY = "Run `aspectkg check --repair` to make them again."


def point_id(name: str) -> str:
    return str(uuid.UUID(hex=name[:32].ljust(32, "0")))


def missing(space: Space) -> DamagedVectorsError:
    return DamagedVectorsError(f"The vectors of {space.name} are missing. {REMEDY}")
