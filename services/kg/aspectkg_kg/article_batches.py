"""The common cases of storing articles, each done for a whole batch in a few statements."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, select

from aspectkg.articles import Article
from aspectkg.names import fold
from aspectkg_kg import article_rows, attributes, entities, identity, images, receipts, schema
from aspectkg_kg.article_rows import fingerprint, with_stored_images
from aspectkg_kg.database import AnyRow, insert_all
from aspectkg_kg.outcomes import Outcome
from aspectkg_kg.schema import articles, links, names

_STORED = select(articles).where(
    articles.c.entity_id.in_(bindparam("ids"))
    | (articles.c.page_id.in_(bindparam("pages")) & (articles.c.stated_id == ""))
)
_ENTITIES = select(schema.entities.c.id).where(schema.entities.c.id.in_(bindparam("ids")))
_TITLES = select(names.c.key).where(names.c.key.in_(bindparam("keys")), names.c.kind == "title")
_INSERT = articles.insert().returning(articles.c.entity_id, articles.c.id)

Settled = dict[int, tuple[str, int, Outcome]]
"""By an article's place in its batch: its entity's id, its own, and what became of it."""


def settle(connection: Connection, batch: Sequence[Article], known: set[str]) -> Settled:
    """Does the articles that are plainly unchanged or new, and a collection's changed records."""
    ids = [one.entity_id or identity.page_id(one) for one in batch]
    asked = {
        "ids": [one.entity_id for one in batch if one.entity_id],
        "pages": [name for name, one in zip(ids, batch, strict=True) if not one.entity_id],
    }
    rows = connection.execute(_STORED, asked).all()
    stored = {(r.stated_id or r.page_id, r.site, r.language, r.part): r for r in rows}
    held, given = Counter(row.entity_id for row in rows), Counter(ids)

    settled: Settled = {}
    changed: dict[int, Article] = {}
    unstored: dict[int, Article] = {}
    for place, (name, one) in enumerate(zip(ids, batch, strict=True)):
        if (row := stored.get((name, one.site, one.language, one.part))) is None:
            if given[name] == 1:
                unstored[place] = one
        elif _is_same(connection, one, row, known):
            settled[place] = row.entity_id, row.id, "unchanged"
        elif one.record and given[name] == held[name] == 1:
            changed[row.id] = with_stored_images(connection, one, row, known)
            settled[place] = row.entity_id, row.id, "updated"
    if changed:
        _replace(connection, changed)
    if new := _unrelated(connection, unstored, batch, set(ids)):
        numbers = _add(connection, {ids[place]: batch[place] for place in new}, known)
        settled |= {place: (ids[place], numbers[ids[place]], "added") for place in new}
    return settled


def _is_same(connection: Connection, article: Article, stored: AnyRow, known: set[str]) -> bool:
    if article.source_digest:  # One that was parsed again is due a new receipt.
        return article.is_abridged and receipts.is_from(stored, article.source_digest)
    return bool(
        stored.fingerprint == fingerprint(with_stored_images(connection, article, stored, known))
    )


def _unrelated(
    connection: Connection, some: Mapping[int, Article], batch: Sequence[Article], given: set[str]
) -> list[int]:
    """Those that join no entity, and that none joins, in the graph or in their batch."""
    some = {
        n: one for n, one in some.items() if identity.has_short_key(one) and not one.is_abridged
    }
    if not some:
        return []
    related = {
        place: {one.entity_id, identity.page_id(one), identity.records_id(one.title)}
        for place, one in some.items()
    }
    taken = set(connection.scalars(_ENTITIES, {"ids": list(set().union(*related.values()))}))
    titles = Counter(fold(one.title) for one in batch)
    keys = [fold(one.title) for one in some.values() if not one.entity_id]
    titles.update(connection.scalars(_TITLES, {"keys": keys}))
    return [
        place
        for place, one in some.items()
        if not related[place] & taken
        and len(related[place] & given) == 1
        and (one.entity_id or titles[fold(one.title)] == 1)
    ]


def _add(connection: Connection, new: Mapping[str, Article], known: set[str]) -> dict[str, int]:
    """Takes articles by their entities' ids, and returns their own."""
    usable = {name: with_stored_images(connection, one, None, known) for name, one in new.items()}
    rows = [
        article_rows.row(name, one, fingerprint(one))
        | {"ledger": receipts.ledger(new[name], known)}
        for name, one in usable.items()
    ]
    entities.add_new(connection, rows)
    numbers = {row.entity_id: row.id for row in connection.execute(_INSERT, rows)}
    _add_contents(connection, [(name, numbers[name], one) for name, one in usable.items()])
    return numbers


def _replace(connection: Connection, changed: Mapping[int, Article]) -> None:
    """Each is its entity's only article."""
    linked = select(links.c.image_id).where(links.c.article_id.in_(changed))
    images.release(connection, set(connection.scalars(linked)))
    connection.execute(articles.delete().where(articles.c.id.in_(changed)))
    rows = [
        article_rows.row(one.entity_id, one, fingerprint(one)) | {"id": number}
        for number, one in changed.items()
    ]
    insert_all(connection, articles, rows)
    entities.refresh_from(connection, {str(row["entity_id"]): [row] for row in rows})
    _add_contents(connection, [(one.entity_id, number, one) for number, one in changed.items()])


def _add_contents(connection: Connection, stored: Sequence[tuple[str, int, Article]]) -> None:
    article_rows.insert_sections(connection, stored)
    attributes.put_stated(connection, [one for *_, one in stored])
    shown = {image for *_, one in stored for image in one.image_ids()}
    images.add_chores(connection, "retag", shown)
