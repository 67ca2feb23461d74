"""The values of collections' records. No load or prediction touches a person's decision."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select, union

from aspectkg.articles import Article
from aspectkg.attributes import (
    Attribute,
    AttributeFilter,
    AttributePage,
    CollectionInfo,
    CollectionList,
    Hole,
)
from aspectkg.classifying import Classification
from aspectkg.domain import Verdict, next_offset
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.formats.thesaurus import match_key
from aspectkg.names import digest
from aspectkg_kg import links, schema
from aspectkg_kg.database import AnyRow, Database, in_lists, insert_all
from aspectkg_kg.entities import ARTICLE_ORDER
from aspectkg_kg.schema import articles, attributes, decisions, entities, records, sections

_SHOWN = select(
    attributes, records.c.collection, records.c.record_id, entities.c.name.label("entity_name")
).select_from(attributes.join(records).join(entities))
_IN_ORDER = (
    attributes.c.entity_id,
    attributes.c.property,
    func.coalesce(attributes.c.confidence, 2).desc(),
    attributes.c.value,
)
_DROP_PREDICTED = attributes.delete().where(
    attributes.c.entity_id == bindparam("entity"),
    attributes.c.property == bindparam("name"),
    attributes.c.status == "predicted",
)


def _row(entity_id: str, property: str, value: str, status: str, **rest: Any) -> dict[str, Any]:
    """A curator's value and a prediction of the same value are two rows."""
    key = digest("curator" if status == "curator" else "model", match_key(value))
    blank: dict[str, Any] = {
        "uri": "",
        "stated": "",
        "confidence": None,
        "evidence": [],
        "guessed": False,
    }
    own = {"entity_id": entity_id, "property": property, "value": value, "status": status}
    return blank | own | {"key": key} | rest


def put_stated(connection: Connection, batch: Sequence[Article]) -> None:
    """Replaces the curator's values of stored articles. A value ends the predictions for it."""
    stated = {article.entity_id: article.record for article in batch if article.record}
    if not stated:
        return
    had = select(records.c.entity_id).where(records.c.entity_id.in_(stated))
    known = set(connection.scalars(had))
    new = [
        {"entity_id": entity, "collection": record.collection, "record_id": record.id}
        for entity, record in stated.items()
        if entity not in known
    ]
    insert_all(connection, records, new)
    curators = attributes.c.entity_id.in_(known) & (attributes.c.status == "curator")
    connection.execute(attributes.delete().where(curators))
    rows = [
        _row(entity, status="curator", **value.model_dump())
        for entity, record in stated.items()
        for value in record.values
    ]
    insert_all(connection, attributes, rows)
    filled = [{"entity": r["entity_id"], "name": r["property"]} for r in rows]
    if filled := [each for each in filled if each["entity"] in known]:
        connection.execute(_DROP_PREDICTED, filled)


def _is_hole(property: str) -> ColumnElement[bool]:
    return ~exists().where(
        attributes.c.entity_id == records.c.entity_id,
        attributes.c.property == property,
        attributes.c.status.in_(("curator", "accepted")),
    )


def _attribute(row: AnyRow) -> Attribute:
    return Attribute.model_validate(row._asdict())


class SqlAttributes:
    def __init__(self, database: Database) -> None:
        self._read = database.read
        self._write = database.write

    def collection_list(self) -> CollectionList:
        name = records.c.collection
        sizes = select(name, func.count()).group_by(name).order_by(name)
        used = select(name, attributes.c.property).join_from(records, attributes).distinct()
        with self._read() as connection:
            found = {
                collection: CollectionInfo(name=collection, records=size, properties=[])
                for collection, size in connection.execute(sizes)
            }
            for collection, property in connection.execute(used.order_by(attributes.c.property)):
                found[collection].properties.append(property)
        return CollectionList(collections=list(found.values()))

    def attribute_page(self, wanted: AttributeFilter, limit: int, offset: int) -> AttributePage:
        asked = (
            (attributes.c.entity_id, wanted.entity_id),
            (attributes.c.property, wanted.property),
            (records.c.collection, wanted.collection),
        )
        conditions = [column == value for column, value in asked if value]
        if wanted.statuses:
            conditions.append(attributes.c.status.in_(set(wanted.statuses)))
        counting = select(func.count()).select_from(attributes.join(records)).where(*conditions)
        query = _SHOWN.where(*conditions).order_by(*_IN_ORDER).limit(limit).offset(offset)
        with self._read() as connection:
            total = connection.scalar(counting) or 0
            found = list(map(_attribute, connection.execute(query)))
        following = next_offset(offset, limit, total)
        return AttributePage(attributes=found, total=total, next_offset=following)

    def holes(self, collection: str, property: str, after: str, limit: int) -> list[Hole]:
        query = select(records).where(records.c.entity_id > after, _is_hole(property))
        if collection:
            query = query.where(records.c.collection == collection)
        with self._read() as connection:
            rows = connection.execute(query.order_by(records.c.entity_id).limit(limit))
            own_ids = {row.entity_id: row.record_id for row in rows}
            theirs = articles.c.entity_id.in_(own_ids)
            texts: defaultdict[str, list[str]] = defaultdict(list)
            for entity, title, text in connection.execute(
                select(articles.c.entity_id, articles.c.title, sections.c.text)
                .join(sections)
                .where(theirs)
                .order_by(*ARTICLE_ORDER, sections.c.position)
            ):
                texts[entity] += [title] * (title != own_ids[entity]) + text.splitlines()
            linked = select(articles.c.entity_id).join(schema.links).where(theirs)
            decided = select(decisions.c.entity_id).where(decisions.c.entity_id.in_(own_ids))
            pictures = {
                entity: [image.id for image in links.of_entity(connection, entity)]
                for entity in connection.scalars(union(linked, decided)).all()
            }
        return [
            Hole(entity_id=e, texts=[*dict.fromkeys(texts[e])], image_ids=pictures.get(e, []))
            for e in own_ids
        ]

    def put_predictions(self, property: str, found: Mapping[str, Classification]) -> int:
        stored = 0
        with self._write() as connection:
            for some in in_lists(found):
                # A record may have been removed, or given a value, since it was read.
                still = select(records.c.entity_id).where(records.c.entity_id.in_(some))
                holes = connection.scalars(still.where(_is_hole(property))).all()
                own = attributes.c.entity_id.in_(holes) & (attributes.c.property == property)
                connection.execute(
                    attributes.delete().where(own, attributes.c.status == "predicted")
                )
                # A rejected concept stays rejected under another label.
                decided = {
                    (row.entity_id, name)
                    for row in connection.execute(select(attributes).where(own))
                    for name in filter(None, (row.key, row.uri))
                }
                rows = {}
                for entity in holes:
                    for each in reversed(found[entity].predictions):
                        details = each.model_dump(exclude={"label"})
                        row = _row(entity, property, each.label, "predicted", **details)
                        if decided.isdisjoint({(entity, row["key"]), (entity, each.uri)}):
                            rows[entity, row["key"]] = row
                insert_all(connection, attributes, list(rows.values()))
                stored += len(rows)
        return stored

    def decide_attribute(
        self, entity_id: str, property: str, value: str, verdict: Verdict | None
    ) -> Attribute:
        own = (attributes.c.entity_id == entity_id) & (attributes.c.property == property)
        with self._write() as connection:
            rows = connection.execute(_SHOWN.where(own).order_by(*_IN_ORDER)).all()
            named = [r for r in rows if value == r.uri or match_key(value) == match_key(r.value)]
            row = next((r for r in named if r.status != "curator"), None)
            if named and row is None:
                raise InvalidInputError(
                    f"{value!r} is the curator's value. Change it in the file, and load that again."
                )
            if row is None:
                raise NotFoundError.suggesting(
                    f"{entity_id} has no predicted {property} {value!r}.",
                    [r.value for r in rows if r.status != "curator"],
                )
            this = own & (attributes.c.key == row.key)
            if row.status != (status := verdict or "predicted"):
                change = {"status": status, "decided_at": verdict and datetime.now(UTC)}
                connection.execute(attributes.update().where(this), change)
            return _attribute(connection.execute(_SHOWN.where(this)).one())
