"""The graph's types and licences, and its doubtful links."""

from contextlib import nullcontext

from sqlalchemy import Connection, func, select

from aspectkg.browsing import Doubt, DoubtPage, Facets
from aspectkg.domain import next_offset
from aspectkg_kg import links, stats
from aspectkg_kg.schema import names


def facets(connection: Connection) -> Facets:
    counted = func.count(names.c.entity_id.distinct())
    types = select(func.min(names.c.name), counted).where(names.c.kind == "type")
    return Facets(
        types={row[0]: row[1] for row in connection.execute(types.group_by(names.c.key))},
        licences=stats.measure(connection).images_by_licence,
    )


def doubts(
    connection: Connection, entity_id: str | None, below: float, limit: int, offset: int
) -> DoubtPage:
    found: list[Doubt] = []
    with nullcontext([entity_id]) if entity_id else links.doubted(connection, below) as doubted:
        for entity in doubted:
            found += links.doubts(connection, entity, below)
            if len(found) > offset + limit:
                break
    following = next_offset(offset, limit, len(found))
    return DoubtPage(doubts=found[offset : offset + limit], next_offset=following)
