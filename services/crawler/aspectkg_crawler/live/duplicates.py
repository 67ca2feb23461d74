"""Gives one image id to the sizes and encodings of one picture."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from aspectkg.articles import Placement
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.pictures import Likeness, decode
from aspectkg.settings import Settings

MERGED = " (merged)"
"""Ends the `download` of a placement that shows another copy's bytes. Without it, another entity
would take those for the download's own, or not, depending on which was stored first."""


def rights(placement: Placement) -> tuple[str, str]:
    return placement.licence, placement.author


def merge(
    placements: Sequence[Placement], read: Callable[[str], bytes], settings: Settings
) -> None:
    """A link keeps its credit, so it takes only bytes that have the same licence and author."""
    by_rights: defaultdict[tuple[str, str], list[Placement]] = defaultdict(list)
    for placement in placements:
        by_rights[rights(placement)].append(placement)
    for alike in by_rights.values():
        if len(alike) > 1:
            _merge_copies(alike, read, settings)


def _merge_copies(
    placements: Sequence[Placement], read: Callable[[str], bytes], settings: Settings
) -> None:
    """The copy that stays is an article's own, then the largest, then the first by id."""
    own = {placement.image_id for placement in placements if placement.origin == "article"}

    def precedence(image: str) -> tuple[bool, int, str]:
        _, info = decode(read(image), settings, min_side=1)
        return image not in own, -info.width * info.height, image

    kept: dict[str, str] = {}
    for group in _groups(sorted({p.image_id for p in placements}), read, settings):
        if len(group) > 1:
            kept |= dict.fromkeys(group, min(group, key=precedence))
    for placement in placements:
        if (image := kept.get(placement.image_id, placement.image_id)) != placement.image_id:
            placement.image_id = image
            placement.download = placement.download.removesuffix(MERGED) + MERGED


def _groups(images: list[str], read: Callable[[str], bytes], settings: Settings) -> list[set[str]]:
    """Connected components, which don't depend on the order in which pictures are compared."""
    likenesses: dict[str, Likeness] = {}
    groups: dict[str, set[str]] = {}
    for image in images:
        # A stored file that has been lost or damaged matches nothing.
        with suppress(NotFoundError, InvalidInputError):
            likeness = Likeness.of(read(image), settings)
            alike = (groups[other] for other, seen in likenesses.items() if likeness.matches(seen))
            group = {image}.union(*alike)
            groups |= dict.fromkeys(group, group)
            likenesses[image] = likeness
    return [group for image, group in groups.items() if image == min(group)]
