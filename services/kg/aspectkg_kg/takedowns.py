"""Images that must go, and stay gone."""

from collections.abc import Iterable

from sqlalchemy import Connection, select, union

from aspectkg.pictures import Likeness
from aspectkg_kg import entities, images, schema
from aspectkg_kg.database import in_lists
from aspectkg_kg.schema import articles, decisions, links, takedowns


def take_down(connection: Connection, image_id: str, likeness: Likeness | None) -> list[str]:
    """Returns the entities that had the image."""
    showing = links.c.image_id == image_id
    harvested = select(articles.c.entity_id).join(links).where(showing)
    decided = select(decisions.c.entity_id).where(decisions.c.image_id == image_id)
    owners = sorted(connection.scalars(union(harvested, decided)))
    # Only a name on the web means the same file everywhere.
    files = set(connection.scalars(select(links.c.file).where(showing, links.c.download != "")))
    look = {"shape": likeness and likeness.shape, "pixels": likeness and likeness.pixels}
    connection.execute(takedowns.delete().where(takedowns.c.image_id == image_id))
    rows = [{"image_id": image_id, "file": file, **look} for file in files or {""}]
    connection.execute(takedowns.insert(), rows)
    connection.execute(decisions.delete().where(decisions.c.image_id == image_id))
    images.delete(connection, [image_id])
    images.release(connection, [image_id])
    for some in in_lists(owners):
        entities.touch(connection, schema.entities.c.id.in_(some))
    return owners


def blocked_files(connection: Connection, files: Iterable[str]) -> list[str]:
    query = select(takedowns.c.file)
    lists = in_lists(filter(None, files))
    return sorted(
        {f for some in lists for f in connection.scalars(query.where(takedowns.c.file.in_(some)))}
    )


def blocked_images(connection: Connection) -> dict[str, Likeness | None]:
    rows = connection.execute(select(takedowns).order_by(takedowns.c.image_id))
    return {row.image_id: Likeness(row.shape, row.pixels) if row.pixels else None for row in rows}
