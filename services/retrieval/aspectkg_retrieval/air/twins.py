"""Near duplicates among an entity's images."""

from collections.abc import Callable
from functools import cache

import numpy as np

from aspectkg.pictures import Likeness
from aspectkg_retrieval.air.galleries import Gallery, is_trusted

_WORTH_A_LOOK = 0.9
_SAME_SHOT = 0.96
_NEAREST = 10


def find_twins(
    gallery: Gallery, likeness: Callable[[str], Likeness | None], trusts_cosines: bool
) -> dict[str, str]:
    """The group of each image that has one.

    A searched image is also the twin of its crop or retouched copy. Editors set such variants
    side by side on purpose, so two of theirs must be the very same picture.
    """
    look = cache(likeness)
    chosen = {link.image_id for link in gallery.links if is_trusted(link)}
    order = sorted(gallery.ids, key=lambda image: (image not in chosen, image))
    vectors = gallery.vectors[[gallery.rows[image] for image in order]]
    groups: dict[str, str] = {}
    for row, image in enumerate(order):
        cosines = vectors[:row] @ vectors[row]
        close = np.flatnonzero(cosines >= _WORTH_A_LOOK)
        for earlier in close[np.argsort(-cosines[close], kind="stable")[:_NEAREST]]:
            first = order[earlier]
            same = trusts_cosines and image not in chosen and cosines[earlier] >= _SAME_SHOT
            if same or ((ours := look(image)) and (theirs := look(first)) and ours.matches(theirs)):
                groups[image] = groups.setdefault(first, first)
                break
    return groups
