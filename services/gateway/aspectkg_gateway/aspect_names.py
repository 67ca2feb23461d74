"""Finding an aspect by what a person typed."""

import re
from collections.abc import Callable, Sequence

from aspectkg.domain import Aspect, Entity
from aspectkg.errors import AmbiguousNameError, NotFoundError
from aspectkg.names import fold, format_path, nearest


def _key(path: str) -> str:
    return re.sub(r" ?/ ?", "/", fold(path)).strip("/")


def find_aspect(entity: Entity, aspects: Sequence[Aspect], typed: str) -> Aspect:
    key = _key(typed)

    def ends_with(aspect: Aspect) -> bool:
        tails = (aspect.path[start:] for start in range(len(aspect.path)))
        return any(key in (_key(format_path(tail)), _key("/".join(tail))) for tail in tails)

    # From the most exact reading to the loosest: a slash in a heading rarely needs its escape.
    readings: list[Callable[[Aspect], bool]] = [
        lambda aspect: typed == aspect.id or fold(typed) == fold(format_path(aspect.path)),
        lambda aspect: key in (_key(format_path(aspect.path)), _key("/".join(aspect.path))),
        ends_with,
    ]
    for reading in readings:
        matches = list(filter(reading, aspects))
        if len(matches) == 1:
            return matches[0]
        if matches:
            paths = [format_path(aspect.path) for aspect in matches]
            raise AmbiguousNameError(
                f"{typed!r} names {len(paths)} aspects of {entity.name}: {', '.join(paths)}.", paths
            )
    known = {fold(aspect.path[-1]): format_path(aspect.path) for aspect in reversed(aspects)}
    known |= {fold(format_path(aspect.path)): format_path(aspect.path) for aspect in aspects}
    raise NotFoundError.suggesting(f"{entity.name} has no aspect {typed!r}.", nearest(typed, known))
