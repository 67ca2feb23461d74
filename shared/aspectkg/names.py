"""How names are compared, and how stable ids are made from them."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote

Names = str | Sequence[str]
"""One name, or several of which any may match."""


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def fold(name: str) -> str:
    """The form in which names match: regardless of case, underscores and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def first_spellings(names: Iterable[str]) -> list[str]:
    """Each name once, as it is first written. Leaves out blank ones."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(fold(name), name)
    return [name for key, name in first.items() if key]


def numbered(headings: Sequence[str]) -> Iterator[str]:
    """Makes headings distinct: a repeat becomes `Use (2)`, or the next number that is free."""
    taken = set(map(fold, headings))
    last_number: dict[str, int] = {}
    for heading in headings:
        key, name = fold(heading), heading
        while key in last_number and fold(name) in taken:
            last_number[key] += 1
            name = f"{heading} ({last_number[key]})"
        last_number.setdefault(key, 1)
        taken.add(fold(name))
        yield name


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def hashed(secret: str) -> str:
    """Keys and secrets are long and random, so a fast hash with no salt is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def image_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def aspect_id(entity_id: str, path: Sequence[str]) -> str:
    """Depends on nothing but the entity and the headings, so it outlives edits and rebuilds."""
    return digest(entity_id, *map(fold, path))


def lineage(entity_id: str, path: Sequence[str]) -> list[str]:
    """The ids from the entity's lead down to the aspect itself."""
    return [aspect_id(entity_id, path[:depth]) for depth in range(len(path) + 1)]


def nearest(name: str, known: Mapping[str, str]) -> list[str]:
    """Up to three suggestions for a mistyped name. `known` maps folded names to what is shown."""
    from rapidfuzz import fuzz, process

    wanted = fold(name)[:200]
    close = process.extract(wanted, list(known), scorer=fuzz.WRatio, score_cutoff=65, limit=50)
    # WRatio scores every name that contains the text alike; the whole name settles the tie.
    scored = sorted(((s + fuzz.ratio(wanted, key), key) for key, s, _ in close), reverse=True)
    return list(dict.fromkeys(known[key] for s, key in scored if s > 0.85 * scored[0][0]))[:3]


def format_path(path: Iterable[str]) -> str:
    r"""Joins headings with `/`. A slash inside a heading is written `\/`."""
    return "/".join(heading.replace("\\", "\\\\").replace("/", "\\/") for heading in path)


def page_url(site: str, title: str) -> str:
    return f"https://{site}/wiki/{quote(title.replace(' ', '_'))}"
