"""The graph in numbers."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from sqlalchemy import Connection, exists, func, select

from aspectkg.domain import Stats
from aspectkg.names import fold
from aspectkg_kg.remembering import until_an_entity_changes
from aspectkg_kg.schema import articles, decisions, entities, images, links, sections

_KINDS = links.c["origin", "licence"]
_COUNTS = select(*_KINDS, func.count().label("links")).group_by(*_KINDS)
_SHARED = select(links.c.image_id).group_by(links.c.image_id).having(func.count() > 1)
_REPEATS = (
    select(links.c.image_id, articles.c.entity_id, *_KINDS)
    .join(articles)
    .where(links.c.image_id.in_(_SHARED))
    .order_by(links.c.image_id)
)
_ONLY_ACCEPTED = (
    select(func.count(images.c.id.distinct()))
    .select_from(decisions.join(images, images.c.id == decisions.c.image_id))
    .where(decisions.c.verdict == "accepted", ~exists().where(links.c.image_id == images.c.id))
)


@dataclass
class Linked:
    """Distinct linked images: in all, summed over entities, and of each origin and licence."""

    images: int = 0
    placed: int = 0
    by_origin: Counter[str] = field(default_factory=Counter)
    by_licence: Counter[str] = field(default_factory=Counter)

    @classmethod
    def count(cls, connection: Connection) -> "Linked":
        """Counts links and takes off the repeats, in a tenth of the time of COUNT(DISTINCT)."""
        found = cls()
        for row in connection.execute(_COUNTS):
            found.by_origin[row.origin] += row.links
            found.by_licence[row.licence] += row.links
        found.images = found.placed = found.by_origin.total()
        for _, own in groupby(connection.execute(_REPEATS), lambda row: row[0]):
            _, owners, origins, licences = zip(*own, strict=True)
            found.images -= len(owners) - 1
            found.placed -= len(owners) - len(set(owners))
            for counts, values in ((found.by_origin, origins), (found.by_licence, licences)):
                counts.subtract(values)
                counts.update(set(values))
        return found


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


@until_an_entity_changes
def measure(connection: Connection) -> Stats:
    depths: Counter[bool] = Counter()
    labels, seen = set(), set()
    for aspect, path in connection.execute(select(sections.c.aspect_id, sections.c.path)):
        if path and aspect not in seen:
            seen.add(aspect)
            depths[len(path) == 1] += 1
            if len(path) == 1:
                labels.add(fold(path[0]))
    count = connection.scalar(select(func.count()).select_from(entities)) or 0
    linked = Linked.count(connection)
    return Stats(
        entities=count,
        images=linked.images + (connection.scalar(_ONLY_ACCEPTED) or 0),
        images_per_entity=linked.placed / max(count, 1),
        aspects=depths[True],
        aspects_per_entity=depths[True] / max(count, 1),
        aspect_labels=len(labels),
        subaspects=depths[False],
        images_by_origin=_commonest_first(linked.by_origin),
        images_by_licence=_commonest_first(linked.by_licence),
    )
