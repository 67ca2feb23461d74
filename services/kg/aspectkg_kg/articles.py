"""Storing an article in place of its old version."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, exists, select

from aspectkg.articles import RECORDS_SITE, Article
from aspectkg.jobs import JobItem
from aspectkg.names import aspect_id
from aspectkg_kg import attributes, entities, identity, images, jobs, schema
from aspectkg_kg.database import AnyRow, insert_all
from aspectkg_kg.schema import articles, job_items, links, sections

Outcome = Literal["added", "updated", "unchanged", "older", "duplicate"]

_MESSAGES = {
    "older": "The graph has a newer revision, or the live page, which `build --refresh` updates.",
    "duplicate": "This build has already read a different copy of the same revision.",
}


def _settled(connection: Connection, job_id: str, stored: AnyRow) -> bool:
    """Whether this job has met the stored version, which another copy must then not replace."""
    met = (
        (job_items.c.article_id == stored.id)
        & (job_items.c.job_id == job_id)
        & (job_items.c.status != "older")
        & ~job_items.c.carried
    )
    return bool(connection.scalar(select(exists().where(met))))


def images_to_embed(connection: Connection, job_id: str, batch: Sequence[Article]) -> list[str]:
    wanted: list[str] = []
    met: set[int] = set()
    known = images.known(connection, (image for one in batch for image in one.image_ids()))
    # A collection gives each id once, so one of its records never decides about another.
    for article in (
        one for one in batch if not one.record or not known.issuperset(one.image_ids())
    ):
        if identity.refusal(connection, article):
            continue
        if stored := identity.stored_version(
            connection, identity.entity_of(connection, article), article
        ):
            order = identity.compare(article, stored)
            repeated = stored.id in met or _settled(connection, job_id, stored)
            if order < 0 or (order == 0 and repeated):
                continue
            met.add(stored.id)
        wanted += article.image_ids()
    return [image for image in dict.fromkeys(wanted) if image not in known]


def put(connection: Connection, job_id: str, batch: Sequence[Article]) -> None:
    offered = {image for article in batch for image in article.image_ids()}
    known = images.known(connection, offered)
    # The crawler stored their bytes, but they are broken or their article is not wanted.
    images.add_chores(connection, "sweep", offered - known)
    for article in _put_together(connection, job_id, batch, known):
        if refusal := identity.refusal(connection, article):
            jobs.record(connection, job_id, [refusal])
            continue
        article_id, outcome = _put_one(connection, job_id, article, known)
        if outcome != "added" and jobs.meet_again(connection, job_id, article_id):
            continue
        item = JobItem(
            kind="article", item=article.title, status=outcome, message=_MESSAGES.get(outcome, "")
        )
        jobs.record(connection, job_id, [item], article_ids=[article_id])


def _put_together(
    connection: Connection, job_id: str, batch: Sequence[Article], known: set[str]
) -> list[Article]:
    """Does collections' records in a few statements. Returns the others."""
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
    met = exists().where(job_items.c.job_id == job_id, job_items.c.article_id == articles.c.id)
    query = select(*articles.c["entity_id", "part", "fingerprint", "id"], met.label("met"))
    rows = connection.execute(query.where(articles.c.entity_id.in_(plain))).all()
    held = Counter(row.entity_id for row in rows)
    stored = {r.entity_id: r for r in rows if r.part == plain[r.entity_id].part and not r.met}

    done: dict[str, tuple[int, Outcome]] = {}
    new: dict[str, Article] = {}
    changed: dict[int, Article] = {}
    for entity, article in plain.items():
        if entity not in taken and namesakes[entity] not in taken:
            new[entity] = _with_stored_images(connection, article, None, known)
        elif old := stored.get(entity):
            article = _with_stored_images(connection, article, old, known)
            if old.fingerprint == _fingerprint(article):
                done[entity] = old.id, "unchanged"
            elif held[entity] == 1:
                changed[old.id], done[entity] = article, (old.id, "updated")
    if new:
        firsts = [_row(entity, article, _fingerprint(article)) for entity, article in new.items()]
        entities.add_new(connection, firsts)
        inserting = articles.insert().returning(articles.c.entity_id, articles.c.id)
        done |= {str(e): (n, "added") for e, n in connection.execute(inserting, firsts)}
    if changed:
        _replace_together(connection, changed)
    written = [*new.values(), *changed.values()]
    _insert_sections(connection, [(one.entity_id, done[one.entity_id][0], one) for one in written])
    attributes.put_stated(connection, written)
    images.add_chores(connection, "retag", {image for one in written for image in one.image_ids()})
    items = [
        JobItem(kind="article", item=plain[e].title, status=how) for e, (_, how) in done.items()
    ]
    jobs.record(connection, job_id, items, article_ids=[number for number, _ in done.values()])
    return [article for article in batch if article.entity_id not in done]


def _replace_together(connection: Connection, changed: dict[int, Article]) -> None:
    """Each is its entity's only article. Their sections are yet to be inserted."""
    linked = select(links.c.image_id).where(links.c.article_id.in_(changed))
    images.release(connection, set(connection.scalars(linked)))
    connection.execute(articles.delete().where(articles.c.id.in_(changed)))
    rows = [_row(a.entity_id, a, _fingerprint(a)) | {"id": number} for number, a in changed.items()]
    insert_all(connection, articles, rows)
    entities.refresh_from(connection, {str(row["entity_id"]): [row] for row in rows})


def _row(entity_id: str, article: Article, fingerprint: str) -> dict[str, Any]:
    return article.model_dump(exclude={"sections", "redirects", "record"}) | {
        "entity_id": entity_id,
        "stated_id": article.entity_id,
        "page_id": identity.page_id(article),
        "fingerprint": fingerprint,
    }


def _put_one(
    connection: Connection, job_id: str, article: Article, known: set[str]
) -> tuple[int, Outcome]:
    entity_id = identity.entity_of(connection, article)
    entities.ensure(connection, entity_id)
    if article.site != RECORDS_SITE and entity_id != identity.page_id(article):
        identity.absorb(connection, identity.page_id(article), entity_id)
    # A renamed page leaves a redirect under its old title.
    own_title = [] if article.site == RECORDS_SITE else [article.title]
    entities.add_redirects(connection, entity_id, [*article.redirects, *own_title])

    stored = identity.stored_version(connection, entity_id, article)
    order = identity.compare(article, stored) if stored else 1
    if stored and order < 0:
        return stored.id, "older"
    article = _with_stored_images(connection, article, stored, known)
    fingerprint = _fingerprint(article)
    if stored and order == 0 and _settled(connection, job_id, stored):
        return stored.id, "unchanged" if stored.fingerprint == fingerprint else "duplicate"
    if stored and stored.fingerprint == fingerprint:
        return stored.id, "unchanged"
    if not stored and (moved := _moved(connection, entity_id, article, fingerprint)):
        return moved, "unchanged"

    row = _row(entity_id, article, fingerprint)
    if stored:
        identity.delete(connection, stored)
        row["id"] = stored.id
    article_id = connection.execute(articles.insert().returning(articles.c.id), row).scalar_one()
    _insert_sections(connection, [(entity_id, article_id, article)])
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
    same = (articles.c.entity_id == entity_id) & (articles.c.fingerprint == fingerprint)
    article_id: int | None = connection.scalar(select(articles.c.id).where(same))
    if article_id is not None:
        moved = articles.update().where(articles.c.id == article_id)
        connection.execute(moved, {"part": article.part})
    return article_id


def _with_stored_images(
    connection: Connection, article: Article, stored: AnyRow | None, known: set[str]
) -> Article:
    """Drops pictures that could not be read, unless the stored version has the same file."""
    if all(placement.image_id in known for placement in article.placements()):
        return article
    kept: dict[str, str] = {}
    if stored:
        query = select(links.c.file, links.c.image_id).where(links.c.article_id == stored.id)
        kept = {row.file: row.image_id for row in connection.execute(query) if row.file}
    usable = []
    for section in article.sections:
        placements = [
            p if p.image_id in known else p.model_copy(update={"image_id": kept[p.file]})
            for p in section.images
            if p.image_id in known or p.file in kept
        ]
        usable.append(section.model_copy(update={"images": placements}))
    return article.model_copy(update={"sections": usable})


def _fingerprint(article: Article) -> str:
    """Covers what is stored, and nothing that differs between two copies of one version."""
    content = article.model_dump_json(
        exclude={
            "entity_id": True,
            "part": True,
            "redirects": True,
            # Other articles keep the fingerprints that graphs have stored.
            "record": set() if article.record else True,
            "sections": {"__all__": {"images": {"__all__": {"location"}}}},
        }
    )
    return hashlib.sha256(content.encode()).hexdigest()


def _insert_sections(connection: Connection, stored: Sequence[tuple[str, int, Article]]) -> None:
    """Takes each article with its entity's id and its own."""
    section_rows, link_rows = [], []
    for entity_id, article_id, index, section in (
        (entity, number, *each)
        for entity, number, one in stored
        for each in enumerate(one.sections)
    ):
        section_rows.append(
            {
                "article_id": article_id,
                "position": index,
                "aspect_id": aspect_id(entity_id, section.path),
                "path": section.path,
                "anchors": section.anchors,
                "main_articles": section.main_articles,
                "text": section.text,
                "links": [(x.target, x.fragment, x.start, x.end) for x in section.links],
            }
        )
        for position, placement in enumerate(section.images):
            place = {"article_id": article_id, "section": index, "position": position}
            link_rows.append(place | placement.model_dump(exclude={"location"}))
    insert_all(connection, sections, section_rows)
    insert_all(connection, links, link_rows)
