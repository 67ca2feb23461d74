"""The graph in numbers."""

from collections import Counter
from typing import Any

from sqlalchemy import Column, Connection, func, select

from aspectkg.domain import Stats
from aspectkg.names import fold
from aspectkg_kg.images import IN_USE
from aspectkg_kg.schema import articles, entities, images, links, sections


def images_by(connection: Connection, column: Column[Any]) -> dict[str, int]:
    counted = func.count(links.c.image_id.distinct())
    query = select(column, counted).group_by(column).order_by(counted.desc(), column)
    return {row[0]: row[1] for row in connection.execute(query)}


def measure(connection: Connection) -> Stats:
    depths: Counter[bool] = Counter()
    labels, seen = set(), set()
    for row in connection.execute(select(sections.c.aspect_id, sections.c.path)):
        if row.path and row.aspect_id not in seen:
            seen.add(row.aspect_id)
            depths[len(row.path) == 1] += 1
            if len(row.path) == 1:
                labels.add(fold(row.path[0]))
    count = connection.scalar(select(func.count()).select_from(entities)) or 0
    pairs = select(articles.c.entity_id, links.c.image_id).join(links).distinct().subquery()
    placed = connection.scalar(select(func.count()).select_from(pairs)) or 0
    return Stats(
        entities=count,
        images=connection.scalar(select(func.count()).select_from(images).where(IN_USE)) or 0,
        images_per_entity=placed / max(count, 1),
        aspects=depths[True],
        aspects_per_entity=depths[True] / max(count, 1),
        aspect_labels=len(labels),
        subaspects=depths[False],
        images_by_origin=images_by(connection, links.c.origin),
        images_by_licence=images_by(connection, links.c.licence),
    )
