"""The `Metadata` interface over SQL. Each method is one transaction."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, select, true

from aspectkg.articles import Article
from aspectkg.domain import (
    ArticleInfo,
    Aspect,
    Decision,
    Entity,
    EntityDetail,
    EntityPage,
    LinkedImage,
    Name,
    Stats,
)
from aspectkg.harvesting import WebRequest
from aspectkg.interfaces import Chore
from aspectkg.names import aspect_id
from aspectkg.pictures import Likeness
from aspectkg.vectors import ImageInfo, Space
from aspectkg_kg import (
    articles,
    aspects,
    entities,
    identity,
    images,
    links,
    properties,
    reading,
    receipts,
    schema,
    stats,
    takedowns,
)
from aspectkg_kg.database import Database, in_lists, insert_all

_VERSIONS = select(schema.entities.c.id, schema.entities.c.version).order_by(schema.entities.c.id)
_SOME_VERSIONS = _VERSIONS.where(schema.entities.c.id.in_(bindparam("ids")))


class SqlMetadata:
    def __init__(self, database: Database) -> None:
        self._read = database.read
        self._write = database.write

    def spaces(self) -> dict[str, Space]:
        with self._read() as connection:
            rows = connection.execute(select(schema.spaces))
            return {row.name: Space(name=row.name, model=row.model) for row in rows}

    def set_space(self, space: Space) -> None:
        with self._write() as connection:
            connection.execute(schema.spaces.delete().where(schema.spaces.c.name == space.name))
            connection.execute(schema.spaces.insert(), space.model_dump())

    def images_to_embed(self, job_id: str, batch: Sequence[Article], /) -> list[str]:
        with self._read() as connection:
            return articles.images_to_embed(connection, job_id, batch)

    def put_images(self, infos: Mapping[str, ImageInfo], /) -> None:
        with self._write() as connection:
            new = infos.keys() - images.known(connection, infos)
            allowed = new - takedowns.blocked_images(connection).keys()
            rows = [{"id": image, **infos[image].model_dump()} for image in allowed]
            insert_all(connection, schema.images, rows)
            # If no article comes to link them, they are swept.
            images.add_chores(connection, "sweep", new)
            # Embedding an image again has cleared its vector's tags.
            images.add_chores(connection, "retag", infos.keys() - new)

    def put_articles(self, job_id: str, batch: Sequence[Article], /) -> None:
        with self._write() as connection:
            articles.put(connection, job_id, batch)

    def remove_entity(self, entity_id: str) -> int:
        with self._write() as connection:
            used = images.known(connection, images.of_entity(connection, entity_id))
            connection.execute(schema.entities.delete().where(schema.entities.c.id == entity_id))
            images.release(connection, used)
            properties.note_names_changed(connection)
            return len(used - images.known(connection, used, in_use=True))

    def take_down(self, image_id: str, likeness: Likeness | None) -> list[str]:
        with self._write() as connection:
            return takedowns.take_down(connection, image_id, likeness)

    def has_image(self, image_id: str) -> bool:
        with self._read() as connection:
            return bool(images.known(connection, [image_id]))

    def blocked(self, files: Sequence[str]) -> list[str]:
        with self._read() as connection:
            return takedowns.blocked_files(connection, files)

    def blocked_images(self) -> dict[str, Likeness | None]:
        with self._read() as connection:
            return takedowns.blocked_images(connection)

    def stored_article(self, site: str, title: str) -> Article | None:
        with self._read() as connection:
            return reading.with_placements(
                connection, schema.articles.c.page_id == identity.wiki_page_id(site, title)
            )

    def parsed_from(self, source_digest: str) -> Article | None:
        with self._read() as connection:
            return receipts.parsed_from(connection, source_digest)

    def downloads(self, keys: Sequence[str]) -> dict[str, str]:
        with self._read() as connection:
            return images.downloads(connection, keys)

    def live_requests(self) -> list[WebRequest]:
        with self._read() as connection:
            return reading.live_requests(connection)

    def stats(self) -> Stats:
        with self._read() as connection:
            return stats.measure(connection)

    def decide(self, decision: Decision) -> None:
        with self._write() as connection:
            entities.get(connection, decision.entity_id)
            links.decide(connection, decision)
            entities.touch(connection, schema.entities.c.id == decision.entity_id)

    def find_entity(self, name: str, suggest: bool = True) -> Entity:
        with self._read() as connection:
            return entities.find(connection, name, suggest)

    def entity(self, entity_id: str) -> EntityDetail:
        with self._read() as connection:
            entity = entities.get(connection, entity_id)
            rows = connection.execute(
                select(schema.articles)
                .where(schema.articles.c.entity_id == entity_id)
                .order_by(*entities.ARTICLE_ORDER)
            ).all()
            lead = (p.image_id for p in links.places(connection, entity_id) if not p.path)
            return EntityDetail(
                **entity.model_dump(),
                aliases=entities.aliases(connection, entity),
                text=next(iter(aspects.texts(connection, entity_id, aspect_id(entity_id, []))), ""),
                image_id=next(lead, None),
                articles=[ArticleInfo.model_validate(row._mapping) for row in rows],
            )

    def entities(self, query: str, types: Sequence[str], limit: int, offset: int) -> EntityPage:
        with self._read() as connection:
            return entities.page(connection, query, types, limit, offset)

    def aspects(self, entity_id: str) -> list[Aspect]:
        with self._read() as connection:
            return aspects.of_entity(connection, entity_id)

    def articles(self, entity_id: str) -> list[Article]:
        with self._read() as connection:
            return reading.of_entity(connection, entity_id)

    def versions(self, entity_ids: Sequence[str] | None) -> dict[str, str]:
        with self._read() as connection:
            if entity_ids is None:
                return {row.id: row.version for row in connection.execute(_VERSIONS)}
            results = (connection.execute(_SOME_VERSIONS, {"ids": x}) for x in in_lists(entity_ids))
            return {row.id: row.version for result in results for row in result}

    def names(self) -> list[Name]:
        with self._read() as connection:
            return entities.all_names(connection)

    def names_version(self) -> str | None:
        with self._read() as connection:
            return properties.get(connection, properties.NAMES_VERSION)

    def model(self, name: str) -> str | None:
        with self._read() as connection:
            return properties.get(connection, f"model {name}")

    def set_model(self, name: str, key: str) -> None:
        with self._write() as connection:
            properties.put(connection, f"model {name}", key)

    def aspect_text(self, entity_id: str, aspect_id: str) -> str:
        with self._read() as connection:
            return "\n".join(aspects.texts(connection, entity_id, aspect_id))

    def entity_images(self, entity_id: str, aspect_id: str = "") -> list[LinkedImage]:
        with self._read() as connection:
            if aspect_id:
                return links.beneath(connection, entity_id, aspect_id)
            return links.of_entity(connection, entity_id)

    def images(self, ids: Sequence[str]) -> list[LinkedImage]:
        with self._read() as connection:
            return links.of_images(connection, ids)

    def image_ids(
        self, unused_only: bool = False, after: str = "", limit: int | None = None
    ) -> list[str]:
        ids = schema.images.c.id
        query = select(ids).where(ids > after).order_by(ids).limit(limit)
        with self._read() as connection:
            return list(connection.scalars(query.where(~images.IN_USE) if unused_only else query))

    def known_images(self, ids: Sequence[str]) -> list[str]:
        with self._read() as connection:
            return sorted(images.known(connection, ids))

    def forget_images(self, ids: Sequence[str]) -> None:
        with self._write() as connection:
            images.delete(connection, ids)
            images.release(connection, ids)
            if ids:
                entities.touch(connection, true())

    def add_chores(self, kind: Chore, ids: Sequence[str]) -> None:
        with self._write() as connection:
            images.add_chores(connection, kind, ids)

    def chores(self, kind: Chore, limit: int | None) -> dict[int, str]:
        query = select(schema.chores).where(schema.chores.c.kind == kind)
        query = query.order_by(schema.chores.c.ticket).limit(limit)
        with self._read() as connection:
            return {row.ticket: row.image_id for row in connection.execute(query)}

    def finish_chores(self, tickets: Sequence[int]) -> int:
        finishing = schema.chores.delete().where(schema.chores.c.ticket.in_(bindparam("some")))
        with self._write() as connection:
            return sum(
                connection.execute(finishing, {"some": x}).rowcount for x in in_lists(tickets)
            )

    def drop_unused_images(self, ids: Sequence[str]) -> list[str]:
        with self._write() as connection:
            unused = sorted(set(ids) - images.known(connection, ids, in_use=True))
            images.delete(connection, unused)
            return unused
