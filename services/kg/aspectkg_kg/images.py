"""Image rows, what uses them, and the chores that their changes leave for the other stores."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, exists, func, select, union

from aspectkg.interfaces import Chore
from aspectkg.names import aspect_id
from aspectkg_kg.database import in_lists, insert_all
from aspectkg_kg.schema import (
    articles,
    categories,
    chores,
    decisions,
    images,
    instances,
    links,
    tallies,
)

IN_USE = exists().where(links.c.image_id == images.c.id) | exists().where(
    decisions.c.image_id == images.c.id, decisions.c.verdict == "accepted"
)

_KNOWN = select(images.c.id).where(images.c.id.in_(bindparam("ids")))
_USED = _KNOWN.where(IN_USE)
_OF_ENTITY = union(
    select(links.c.image_id).join(articles).where(articles.c.entity_id == bindparam("entity")),
    select(decisions.c.image_id).where(decisions.c.entity_id == bindparam("entity")),
)


def known(connection: Connection, ids: Iterable[str], *, in_use: bool = False) -> set[str]:
    query = _USED if in_use else _KNOWN
    return {image for some in in_lists(ids) for image in connection.scalars(query, {"ids": some})}


def of_entity(connection: Connection, entity_id: str) -> set[str]:
    return set(connection.scalars(_OF_ENTITY, {"entity": entity_id}))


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


def count_objects(connection: Connection, ids: Sequence[str], sign: int) -> None:
    """Adds these images' tallies to their categories, or takes them away."""
    sums: defaultdict[str, list[int]] = defaultdict(list)
    for row in connection.execute(select(tallies).where(tallies.c.image_id.in_(ids))):
        sums[row.category].append(row.number)
    change = categories.update().where(categories.c.name == bindparam("category"))
    change = change.values(
        instances=categories.c.instances + bindparam("number"),
        images=categories.c.images + bindparam("pictures"),
    )
    if rows := [
        {"category": name, "number": sign * sum(each), "pictures": sign * len(each)}
        for name, each in sums.items()
    ]:
        connection.execute(change, rows)


def recount_objects(connection: Connection) -> None:
    own = select().where(tallies.c.category == categories.c.name)
    instances = own.add_columns(func.coalesce(func.sum(tallies.c.number), 0)).scalar_subquery()
    pictures = own.add_columns(func.count(tallies.c.number)).scalar_subquery()
    connection.execute(categories.update().values(instances=instances, images=pictures))


def release_objects(connection: Connection, ids: Sequence[str]) -> None:
    """Notes that these images' instances are about to go, and so must their vectors."""
    own = select(instances.c.id).where(instances.c.image_id.in_(ids))
    add_chores(connection, "uncrop", connection.scalars(own))
    count_objects(connection, ids, -1)


def delete(connection: Connection, ids: Iterable[str]) -> None:
    """An article that showed one loses its fingerprint, so the next build stores it anew."""
    for some in in_lists(ids):
        showing = select(links.c.article_id).where(links.c.image_id.in_(some))
        connection.execute(articles.update().where(articles.c.id.in_(showing)), {"fingerprint": ""})
        release_objects(connection, some)
        connection.execute(images.delete().where(images.c.id.in_(some)))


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
