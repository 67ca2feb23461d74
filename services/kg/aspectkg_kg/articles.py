"""Storing an article in place of its old version."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection, exists, select

from aspectkg.articles import RECORDS_SITE, Article
from aspectkg.jobs import JobItem
from aspectkg.names import aspect_id
from aspectkg_kg import entities, identity, images, jobs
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
    for article in batch:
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
    known = images.known(connection, wanted)
    return [image for image in dict.fromkeys(wanted) if image not in known]


def put(connection: Connection, job_id: str, batch: Sequence[Article]) -> None:
    offered = {image for article in batch for image in article.image_ids()}
    known = images.known(connection, offered)
    # The crawler stored their bytes, but they are broken or their article is not wanted.
    images.add_chores(connection, "sweep", offered - known)
    for article in batch:
        if refusal := identity.refusal(connection, article):
            jobs.record(connection, job_id, [refusal])
            continue
        article_id, outcome = _put_one(connection, job_id, article, known)
        if outcome != "added" and jobs.meet_again(connection, job_id, article_id):
            continue
        item = JobItem(
            kind="article", item=article.title, status=outcome, message=_MESSAGES.get(outcome, "")
        )
        jobs.record(connection, job_id, [item], article_id=article_id)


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

    row = article.model_dump(exclude={"sections", "redirects"})
    row |= {
        "entity_id": entity_id,
        "page_id": identity.page_id(article),
        "fingerprint": fingerprint,
    }
    row["stated_id"] = article.entity_id
    if stored:
        identity.delete(connection, stored)
        row["id"] = stored.id
    article_id = connection.execute(articles.insert().returning(articles.c.id), row).scalar_one()
    _insert_sections(connection, entity_id, article_id, article)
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
            "sections": {"__all__": {"images": {"__all__": {"location"}}}},
        }
    )
    return hashlib.sha256(content.encode()).hexdigest()


def _insert_sections(
    connection: Connection, entity_id: str, article_id: int, article: Article
) -> None:
    section_rows, link_rows = [], []
    for index, section in enumerate(article.sections):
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
