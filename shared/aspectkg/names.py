"""How names are compared, and how stable ids are made from them."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence


def fold(name: str) -> str:
    """The form in which names match: regardless of case, underscores and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def image_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def aspect_id(entity_id: str, path: Sequence[str]) -> str:
    """Depends on nothing but the entity and the headings, so it outlives edits and rebuilds."""
    return digest(entity_id, *map(fold, path))


def format_path(path: Iterable[str]) -> str:
    r"""Joins headings with `/`. A slash inside a heading is written `\/`."""
    return "/".join(heading.replace("\\", "\\\\").replace("/", "\\/") for heading in path)
