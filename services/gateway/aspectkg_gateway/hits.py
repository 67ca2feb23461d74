"""From hits to answers. SQL has the last word on each hit, and may turn some away."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from aspectkg.domain import Image, ImagePage, next_offset
from aspectkg.filters import TagFilter, select
from aspectkg.interfaces import Metadata, Services
from aspectkg.vectors import Hit, Space, Vectors

T = TypeVar("T")
U = TypeVar("U")


def enough(
    fetch: Callable[[int], list[T]], keep: Callable[[list[T]], list[U]], count: int
) -> list[U]:
    """Goes deeper while too many are turned away."""
    depth = count
    while len(kept := keep(found := fetch(depth))) < count and len(found) >= depth:
        depth *= 4
    return kept


def by_score(hits: Sequence[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))


def answers(metadata: Metadata, hits: Sequence[Hit], wanted: TagFilter) -> list[Image]:
    linked = {image.id: image for image in metadata.images([hit.id for hit in hits])}
    found = (select(linked[hit.id], wanted, hit.score) for hit in hits if hit.id in linked)
    return [answer for answer in found if answer]


def nearest(
    services: Services, space: Space, query: Vectors, wanted: TagFilter, count: int
) -> list[Image]:
    return enough(
        lambda depth: services.vectors.search(space, query, wanted, depth),
        lambda hits: answers(services.metadata, by_score(hits), wanted),
        count,
    )


def page_of(images: Sequence[Image], limit: int, offset: int) -> ImagePage:
    following = next_offset(offset, limit, len(images))
    return ImagePage(images=list(images[offset : offset + limit]), next_offset=following)
