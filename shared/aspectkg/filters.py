"""Filters on images, as tags.

A link has tags, and a filter is a list of tag sets that must each be met. The vector store holds
the tags of all an image's links and so narrows a search; `select` then demands them of one link.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from aspectkg.domain import Credit, Image, Link, LinkedImage
from aspectkg.names import fold, format_path, lineage

TagFilter = Sequence[Sequence[str]]


def _licence_key(licence: str) -> str:
    return re.sub(r"[\W_]+", "", fold(licence))


def _heading_key(path: str) -> str:
    return re.sub(r"\s*\\?/\s*", "/", fold(path))


def link_tags(link: Link) -> frozenset[str]:
    return _tags(link.entity_id, tuple(link.entity_types), tuple(link.path), link.licence)


@lru_cache(maxsize=4096)  # Most of an aspect's links have the same tags.
def _tags(
    entity_id: str, types: tuple[str, ...], path: tuple[str, ...], licence: str
) -> frozenset[str]:
    tags = {f"entity:{entity_id}", *(f"type:{fold(name)}" for name in types)}
    # "CC BY 4.0" also answers to "CC BY", and never to "CC BY-SA".
    family = re.sub(r"[\s-]+v?\d+\.\d.*$", "", licence)
    tags |= {f"licence:{_licence_key(name)}" for name in (licence, family)}
    tags |= {f"aspect:{name}" for name in lineage(entity_id, path)[1:]}
    for depth in range(1, len(path) + 1):
        tags.add(f"heading:{_heading_key(path[depth - 1])}")
        tags.add(f"heading:{_heading_key(format_path(path[:depth]))}")
    return frozenset(tags)


def image_tags(image: LinkedImage) -> list[str]:
    return sorted({tag for link in image.links for tag in link_tags(link)})


def tag_filter(
    *,
    entity_id: str | None = None,
    aspect_id: str | None = None,
    heading: str | None = None,
    types: Iterable[str] = (),
    licences: Iterable[str] = (),
) -> TagFilter:
    """`heading` is a heading or a path from the top, in any entity."""
    groups = [
        [f"entity:{entity_id}"] if entity_id else [],
        [f"aspect:{aspect_id}"] if aspect_id else [],
        [f"heading:{_heading_key(heading)}"] if heading else [],
        [f"type:{fold(name)}" for name in types],
        [f"licence:{_licence_key(name)}" for name in licences],
    ]
    return [group for group in groups if group]


def _meets(link: Link, wanted: TagFilter) -> bool:
    tags = link_tags(link)
    return not any(tags.isdisjoint(group) for group in wanted)


def select(image: LinkedImage, wanted: TagFilter, score: float | None = None) -> Image | None:
    """The image as an answer, with only the links that pass; None if none does."""
    links = [link for link in image.links if not wanted or _meets(link, wanted)]
    if not links:
        return None
    first = links[0]
    return Image(
        id=image.id,
        media_type=image.media_type,
        width=image.width,
        height=image.height,
        aspects=[list(path) for path in dict.fromkeys(tuple(x.path) for x in links if x.path)],
        score=max(link.score for link in links) if score is None else score,
        **{name: getattr(first, name) for name in Credit.model_fields}
        | {"caption": next((link.caption for link in links if link.caption), "")},
        links=links,
    )
