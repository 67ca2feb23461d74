"""Storing an article in place of its old version."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from aspectkg.articles import RECORDS_SITE, Article
from aspectkg_kg import (
    article_batches,
    article_rows,
    attributes,
    entities,
    identity,
    images,
    properties,
    receipts,
)
from aspectkg_kg.outcomes import Outcome, Outcomes
from aspectkg_kg.schema import articles

_INSERT = articles.insert().returning(articles.c.id)
_UPDATE = articles.update().where(articles.c.id == bindparam("article"))
_WITH_FINGERPRINT = select(articles.c.id).where(
    articles.c.entity_id == bindparam("entity"), articles.c.fingerprint == bindparam("fingerprint")
)


def images_to_embed(connection: Connection, job_id: str, batch: Sequence[Article]) -> list[str]:
    offered = {image for article in batch for image in article.image_ids()}
    if not (new := offered - images.known(connection, offered)):
        return []
    wanted: list[str] = []
    outcomes = Outcomes(connection, job_id)
    for article in batch:
        # A collection gives each id once, so one of its records never decides about another.
        if article.record and new.isdisjoint(article.image_ids()):
            continue
        if identity.refusal(connection, article):
            continue
        entity_id = identity.entity_of(connection, article)
        if stored := identity.stored_version(connection, entity_id, article):
            order = identity.compare(article, stored)
            if order < 0 or (order == 0 and outcomes.is_settled(stored.id)):
                continue
            outcomes.add(article, stored.id, "updated")
        wanted += article.image_ids()
    return [image for image in dict.fromkeys(wanted) if image in new]


def put(connection: Connection, job_id: str, batch: Sequence[Article]) -> None:
    offered = {image for article in batch for image in article.image_ids()}
    known = images.known(connection, offered)
    # The crawler stored their bytes, but they are broken or their article is not wanted.
    images.add_chores(connection, "sweep", offered - known)
    outcomes = Outcomes(connection, job_id)
    settled = article_batches.settle(connection, batch, known)
    leading = [
        (entity, name) for n, (entity, *_) in settled.items() for name in _redirects(batch[n])
    ]
    names_changed = entities.add_redirects(connection, leading)
    for place, article in enumerate(batch):
        # An earlier article of the batch may have replaced the one that this is the same as.
        if place in settled and settled[place][1] not in outcomes.written:
            outcomes.add(article, *settled[place][1:])
        elif refusal := identity.refusal(connection, article):
            outcomes.refuse(refusal)
        else:
            names_changed = True
            outcomes.add(article, *_put_one(connection, outcomes, article, known))
    outcomes.record()
    if names_changed or outcomes.written:
        properties.note_names_changed(connection)


def _redirects(article: Article) -> list[str]:
    """A renamed page leaves a redirect under its old title."""
    return article.redirects + ([] if article.site == RECORDS_SITE else [article.title])


def _put_one(
    connection: Connection, outcomes: Outcomes, article: Article, known: set[str]
) -> tuple[int | None, Outcome]:
    entity_id = identity.entity_of(connection, article)
    if article.is_abridged and not identity.stored_version(connection, entity_id, article):
        return None, "unchanged"  # It was removed after this job had read it.
    entities.ensure(connection, entity_id)
    if article.site != RECORDS_SITE and entity_id != identity.page_id(article):
        identity.absorb(connection, identity.page_id(article), entity_id)
    entities.add_redirects(connection, [(entity_id, name) for name in _redirects(article)])

    stored = identity.stored_version(connection, entity_id, article)
    order = identity.compare(article, stored) if stored else 1
    if stored and order < 0:
        return stored.id, "older"
    if stored and article.is_abridged:
        same = receipts.is_from(stored, article.source_digest)
        return stored.id, "unchanged" if same else "duplicate"
    ledger = receipts.ledger(article, known)
    article = article_rows.with_stored_images(connection, article, stored, known)
    fingerprint = article_rows.fingerprint(article)
    if stored and order == 0 and outcomes.is_settled(stored.id):
        return stored.id, "unchanged" if stored.fingerprint == fingerprint else "duplicate"
    if stored and stored.fingerprint == fingerprint:
        if ledger != stored.ledger:
            connection.execute(_UPDATE, {"article": stored.id, "ledger": ledger})
            entities.refresh_names(connection, entity_id)
        return stored.id, "unchanged"
    if not stored and (moved := _moved(connection, entity_id, article, fingerprint)):
        return moved, "unchanged"

    row = article_rows.row(entity_id, article, fingerprint) | {"ledger": ledger}
    if stored:
        identity.delete(connection, stored)
        row["id"] = stored.id
    article_id = connection.execute(_INSERT, row).scalar_one()
    article_rows.insert_sections(connection, [(entity_id, article_id, article)])
    attributes.put_stated(connection, [article])
    entities.refresh(connection, entity_id)
    if not stored:
        identity.absorb_records(connection, article, entity_id)
    images.add_chores(connection, "retag", images.of_entity(connection, entity_id))
    return article_id, "updated" if stored else "added"


def _moved(
    connection: Connection, entity_id: str, article: Article, fingerprint: str
) -> int | None:
    """Follows a record whose file has been moved or copied, so that it is not stored twice."""
    same = {"entity": entity_id, "fingerprint": fingerprint}
    article_id: int | None = connection.scalar(_WITH_FINGERPRINT, same)
    if article_id is not None:
        connection.execute(_UPDATE, {"article": article_id, "part": article.part})
    return article_id
