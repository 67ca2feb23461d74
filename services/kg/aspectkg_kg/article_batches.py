"""The common cases of storing articles, each done for a whole batch in a few statements."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, exists, select

from aspectkg.articles import Article
from aspectkg_kg import article_rows, attributes, entities, identity, images, receipts, schema
from aspectkg_kg.article_rows import fingerprint, with_stored_images
from aspectkg_kg.database import AnyRow, insert_all
from aspectkg_kg.outcomes import Outcomes
from aspectkg_kg.schema import articles, job_items, links

_STORED = select(articles).where(
    articles.c.entity_id.in_(bindparam("ids"))
    | (articles.c.page_id.in_(bindparam("pages")) & (articles.c.stated_id == ""))
)


def unchanged(
    connection: Connection, batch: Sequence[Article], known: set[str]
) -> list[AnyRow | None]:
    """For each article, the stored version if that is plainly the same."""
    ids = [one.entity_id for one in batch if one.entity_id]
    pages = [identity.page_id(one) for one in batch if not one.entity_id]
    stored = {
        (row.stated_id or row.page_id, row.site, row.language, row.part): row
        for row in connection.execute(_STORED, {"ids": ids, "pages": pages})
    }

    def same(one: Article) -> AnyRow | None:
        row = stored.get((one.entity_id or identity.page_id(one), one.site, one.language, one.part))
        if row is None:
            return None
        if one.source_digest:  # One that was parsed again is due a new receipt.
            return row if one.is_abridged and receipts.is_from(row, one.source_digest) else None
        usable = with_stored_images(connection, one, row, known)
        return row if row.fingerprint == fingerprint(usable) else None

    return list(map(same, batch))


def put_records(
    connection: Connection, outcomes: Outcomes, batch: Sequence[Article], known: set[str]
) -> list[Article]:
    """Stores a collection's records. Returns the other articles."""
    counts = Counter(article.entity_id for article in batch)
    plain = {
        one.entity_id: one
        for one in batch
        if one.record and counts[one.entity_id] == 1 and identity.has_short_key(one)
    }
    if not plain:
        return list(batch)
    ids = schema.entities.c.id
    namesakes = {entity: identity.page_id(article) for entity, article in plain.items()}
    taken = set(connection.scalars(select(ids).where(ids.in_([*plain, *namesakes.values()]))))
    met = exists().where(
        job_items.c.job_id == outcomes.job_id, job_items.c.article_id == articles.c.id
    )
    query = select(*articles.c["entity_id", "part", "fingerprint", "id"], met.label("met"))
    rows = connection.execute(query.where(articles.c.entity_id.in_(plain))).all()
    held = Counter(row.entity_id for row in rows)
    stored = {r.entity_id: r for r in rows if r.part == plain[r.entity_id].part and not r.met}

    numbers: dict[str, int] = {}
    new: dict[str, Article] = {}
    changed: dict[int, Article] = {}
    for entity, article in plain.items():
        if entity not in taken and namesakes[entity] not in taken:
            new[entity] = with_stored_images(connection, article, None, known)
        elif old := stored.get(entity):
            article = with_stored_images(connection, article, old, known)
            if old.fingerprint == fingerprint(article):
                numbers[entity] = old.id
            elif held[entity] == 1:
                changed[old.id], numbers[entity] = article, old.id
    if new:
        firsts = [article_rows.row(entity, one, fingerprint(one)) for entity, one in new.items()]
        entities.add_new(connection, firsts)
        inserting = articles.insert().returning(articles.c.entity_id, articles.c.id)
        numbers |= {str(entity): n for entity, n in connection.execute(inserting, firsts)}
    if changed:
        _replace(connection, changed)
    written = [*new.values(), *changed.values()]
    article_rows.insert_sections(
        connection, [(one.entity_id, numbers[one.entity_id], one) for one in written]
    )
    attributes.put_stated(connection, written)
    images.add_chores(connection, "retag", {image for one in written for image in one.image_ids()})
    for entity, number in numbers.items():
        is_new, is_changed = entity in new, number in changed
        outcomes.add(
            plain[entity], number, "added" if is_new else "updated" if is_changed else "unchanged"
        )
    return [article for article in batch if article.entity_id not in numbers]


def _replace(connection: Connection, changed: dict[int, Article]) -> None:
    """Each is its entity's only article. Their sections are yet to be inserted."""
    linked = select(links.c.image_id).where(links.c.article_id.in_(changed))
    images.release(connection, set(connection.scalars(linked)))
    connection.execute(articles.delete().where(articles.c.id.in_(changed)))
    rows = [
        article_rows.row(one.entity_id, one, fingerprint(one)) | {"id": number}
        for number, one in changed.items()
    ]
    insert_all(connection, articles, rows)
    entities.refresh_from(connection, {str(row["entity_id"]): [row] for row in rows})
