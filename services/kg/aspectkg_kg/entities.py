"""Entities: their identity, names and lookup."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select

from aspectkg.articles import DISAMBIGUATION, RECORDS_SITE
from aspectkg.domain import Entity, EntityPage, Name, next_offset
from aspectkg.errors import AmbiguousNameError, NotFoundError
from aspectkg.names import fold, nearest
from aspectkg_kg.database import AnyRow, Position, insert_all
from aspectkg_kg.schema import articles, entities, names

# The main article comes first: a wiki's before a user's records, and English before the rest.
ARTICLE_ORDER = (
    articles.c.site == RECORDS_SITE,
    articles.c.language != "en",
    articles.c.site,
    articles.c.language,
    articles.c.part,
)
_IS_NAME = names.c.kind.in_(("title", "alias", "redirect"))
_NAMED = (
    select(entities, names.c.kind, names.c.name.label("matched"))
    .join(names)
    .where(names.c.key == bindparam("key"), names.c.kind != "type")
    .order_by(entities.c.id)
)
_SHOWN_CANDIDATES = 20
_EXISTING = select(entities.c.id).where(entities.c.id == bindparam("entity"))
_UPDATE = entities.update().where(entities.c.id == bindparam("entity"))
_ARTICLES = (
    select(articles).where(articles.c.entity_id == bindparam("entity")).order_by(*ARTICLE_ORDER)
)
_OWN_NAMES = names.c.entity_id.in_(bindparam("ids"))
_REDIRECTS = select(*names.c["entity_id", "name"]).where(_OWN_NAMES, names.c.kind == "redirect")
_DROP_DERIVED_NAMES = names.delete().where(_OWN_NAMES, names.c.kind != "redirect")


def _entity(row: AnyRow) -> Entity:
    return Entity.model_validate(row._mapping)


def get(connection: Connection, entity_id: str) -> Entity:
    row = connection.execute(select(entities).where(entities.c.id == entity_id)).first()
    if row is None:
        raise NotFoundError(f"No entity has the id {entity_id!r}.")
    return _entity(row)


def find(connection: Connection, name: str, suggest: bool) -> Entity:
    rows = connection.execute(_NAMED, {"key": fold(name)}).all()
    if not rows:
        close = _nearest(connection, name) if suggest else []
        raise NotFoundError.suggesting(f"No entity is named {name!r}.", close)

    def closeness(row: AnyRow) -> tuple[bool, ...]:
        as_typed = row.matched == name.replace("_", " ")
        return row.id == name, DISAMBIGUATION not in row.types, row.kind == "title", as_typed

    best = max(map(closeness, rows))
    matches = {row.id: _entity(row) for row in rows if closeness(row) == best}
    if len(matches) > 1:
        shown = list(matches.values())[:_SHOWN_CANDIDATES]
        listed = ", ".join(f"{entity.id} ({entity.name}, {entity.language})" for entity in shown)
        raise AmbiguousNameError(
            f"{name!r} names {len(matches)} entities. Give an id: {listed}.",
            [entity.id for entity in shown],
        )
    return next(iter(matches.values()))


def _nearest(connection: Connection, name: str) -> list[str]:
    known = connection.execute(select(names.c.key, entities.c.name).join(entities).where(_IS_NAME))
    return nearest(name, dict(sorted((row.key, row.name) for row in known)))


def of_types(types: Sequence[str]) -> Select[Any]:
    typed = (names.c.kind == "type") & names.c.key.in_([fold(name) for name in types])
    return select(names.c.entity_id).where(typed)


def page(
    connection: Connection, query: str, types: Sequence[str], limit: int, offset: int
) -> EntityPage:
    conditions = []
    if query:
        named = _IS_NAME & (Position(names.c.key, fold(query)) > 0)
        conditions.append(entities.c.id.in_(select(names.c.entity_id).where(named)))
    if types:
        conditions.append(entities.c.id.in_(of_types(types)))
    total = connection.scalar(select(func.count()).select_from(entities).where(*conditions)) or 0
    rows = connection.execute(
        select(entities)
        .where(*conditions)
        .order_by(entities.c.sort_key, entities.c.id)
        .limit(limit)
        .offset(offset)
    )
    return EntityPage(
        entities=list(map(_entity, rows)),
        total=total,
        next_offset=next_offset(offset, limit, total),
    )


def aliases(connection: Connection, entity: Entity) -> list[str]:
    query = select(names.c.name).where(names.c.entity_id == entity.id, _IS_NAME)
    return sorted(set(connection.scalars(query)) - {entity.name})


def all_names(connection: Connection) -> list[Name]:
    listing = select(names.c.entity_id).where(
        names.c.kind == "type", names.c.name == DISAMBIGUATION
    )
    query = select(names).where(_IS_NAME, names.c.entity_id.not_in(listing))
    rows = connection.execute(query.order_by(*names.primary_key))
    return [Name(entity_id=r.entity_id, name=r.name, is_title=r.kind == "title") for r in rows]


def touch(connection: Connection, which: ColumnElement[bool]) -> None:
    """Tells what has been worked out from these entities that it is out of date."""
    connection.execute(entities.update().where(which), {"version": secrets.token_hex(8)})


def ensure(connection: Connection, entity_id: str) -> None:
    """Makes the row that articles refer to. `refresh` fills it in the same transaction."""
    if connection.scalar(_EXISTING, {"entity": entity_id}) is None:
        blank = {
            "id": entity_id,
            "name": "",
            "sort_key": "",
            "language": "",
            "types": [],
            "version": "",
        }
        insert_all(connection, entities, [blank])


def redirects(connection: Connection, entity_ids: Iterable[str]) -> set[tuple[str, str]]:
    rows = connection.execute(_REDIRECTS, {"ids": list(entity_ids)})
    return {(row.entity_id, row.name) for row in rows}


def add_redirects(connection: Connection, leading: Sequence[tuple[str, str]]) -> bool:
    """Takes entities' ids, each with a title. Returns whether any was new."""
    if not leading:
        return False
    new = set(leading) - redirects(connection, {entity for entity, _ in leading})
    rows = [row for e, title in sorted(new) for row in _name_rows(e, {("redirect", title)})]
    insert_all(connection, names, rows)
    return bool(rows)


def articles_of(connection: Connection, entity_id: str) -> Sequence[AnyRow]:
    """The main one first."""
    return connection.execute(_ARTICLES, {"entity": entity_id}).all()


def refresh(connection: Connection, entity_id: str) -> None:
    """Derives an entity's name, types and aliases from its articles, whatever their order."""
    refresh_from(connection, {entity_id: [r._mapping for r in articles_of(connection, entity_id)]})


def refresh_from(connection: Connection, own: Mapping[str, Sequence[Mapping[Any, Any]]]) -> None:
    """The same for many entities, given the rows of each one's articles in order."""
    connection.execute(_UPDATE, [{"entity": e, **_derived(rows)} for e, rows in own.items()])
    connection.execute(_DROP_DERIVED_NAMES, {"ids": list(own)})
    insert_all(connection, names, [n for e, rows in own.items() for n in _derived_names(e, rows)])


def refresh_names(connection: Connection, entity_id: str) -> None:
    """Unlike `refresh`, this leaves its ratings and its linking profile valid."""
    rows = [row._mapping for row in articles_of(connection, entity_id)]
    connection.execute(_DROP_DERIVED_NAMES, {"ids": [entity_id]})
    insert_all(connection, names, _derived_names(entity_id, rows))


def add_new(connection: Connection, firsts: Sequence[Mapping[str, Any]]) -> None:
    """Makes many entities at once, each from the row of its only article."""
    insert_all(connection, entities, [{"id": r["entity_id"], **_derived([r])} for r in firsts])
    insert_all(connection, names, [n for r in firsts for n in _derived_names(r["entity_id"], [r])])


def _derived(rows: Sequence[Mapping[Any, Any]]) -> dict[str, Any]:
    main = rows[0]
    return {
        "name": main["title"],
        "sort_key": fold(main["title"]),
        "language": main["language"],
        "revision": main["revision"],
        "types": sorted({name for row in rows for name in row["types"]}),
        "rater": "",
        "version": secrets.token_hex(8),
    }


def _derived_names(entity_id: str, rows: Sequence[Mapping[Any, Any]]) -> list[dict[str, str]]:
    derived = {("id", entity_id)}
    for row in rows:
        derived |= {("id", row["page_id"]), ("title", row["title"])}
        derived |= {("alias", alias) for alias in row["aliases"]}
        derived |= {("type", name) for name in row["types"]}
        if not row["live"]:  # See `receipts`.
            derived |= {("id", source_digest) for source_digest in row["ledger"][:1]}
    return _name_rows(entity_id, derived)


def _name_rows(entity_id: str, kinds: set[tuple[str, str]]) -> list[dict[str, str]]:
    return [
        {"entity_id": entity_id, "kind": kind, "name": name, "key": key}
        for kind, name in sorted(kinds)
        if (key := fold(name))
    ]
