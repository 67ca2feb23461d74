"""Image rows, what uses them, and the chores that their changes leave for the other stores."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, exists, select, union

from aspectkg.interfaces import Chore
from aspectkg.names import aspect_id
from aspectkg_kg.database import in_lists, insert_all
from aspectkg_kg.schema import articles, chores, decisions, images, links

IN_USE = exists().where(links.c.image_id == images.c.id) | exists().where(
    decisions.c.image_id == images.c.id, decisions.c.verdict == "accepted"
)


def known(connection: Connection, ids: Iterable[str], *, in_use: bool = False) -> set[str]:
    query = select(images.c.id).where(IN_USE) if in_use else select(images.c.id)
    return {
        image
        for some in in_lists(ids)
        for image in connection.scalars(query.where(images.c.id.in_(some)))
    }


def of_entity(connection: Connection, entity_id: str) -> set[str]:
    harvested = select(links.c.image_id).join(articles).where(articles.c.entity_id == entity_id)
    decided = select(decisions.c.image_id).where(decisions.c.entity_id == entity_id)
    return set(connection.scalars(union(harvested, decided)))


def downloads(connection: Connection, keys: Iterable[str]) -> dict[str, str]:
    query = select(links.c.download, links.c.image_id).order_by(links.c.image_id)
    results = (connection.execute(query.where(links.c.download.in_(x))) for x in in_lists(keys))
    return {row.download: row.image_id for rows in results for row in rows if row.download}


def add_chores(connection: Connection, kind: Chore, ids: Iterable[str]) -> None:
    insert_all(connection, chores, [{"kind": kind, "image_id": image} for image in sorted(ids)])


def release(connection: Connection, ids: Collection[str]) -> None:
    """Notes that these images have lost a link, which may have been their last."""
    add_chores(connection, "retag", ids)
    add_chores(connection, "sweep", ids)


def replace_decision(
    connection: Connection,
    entity_id: str,
    path: Sequence[str],
    image_id: str,
    row: Mapping[str, Any] | None,
) -> None:
    connection.execute(
        decisions.delete().where(
            decisions.c.entity_id == entity_id,
            decisions.c.aspect_id == aspect_id(entity_id, path),
            decisions.c.image_id == image_id,
        )
    )
    if row:
        connection.execute(decisions.insert(), row)
    release(connection, [image_id])
