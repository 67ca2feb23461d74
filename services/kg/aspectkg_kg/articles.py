"""Storing articles: which entity one belongs to, which version wins, and replacing it whole."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection, exists, select

from aspectkg.articles import RECORDS_SITE, Article
from aspectkg.jobs import JobItem
from aspectkg.names import aspect_id, fold
from aspectkg_kg import entities, images, jobs, schema
from aspectkg_kg.database import AnyRow, insert_all
from aspectkg_kg.schema import articles, decisions, job_items, links, sections

Outcome = Literal["added", "updated", "unchanged", "older", "duplicate"]

_MESSAGES = {
    "older": "The graph has a newer revision.",
    "duplicate": "This build has already read a different copy of the same revision.",
}


def _page_id(article: Article) -> str:
    """The id of an entity that has no other. A wiki's titles differ by case; a user's don't."""
    title = fold(article.title) if article.site == RECORDS_SITE else article.title
    return f"{article.site}:{title.replace(' ', '_')}"


def _entity_id(connection: Connection, article: Article) -> str:
    if article.entity_id:
        return article.entity_id
    page_id = _page_id(article)
    query = select(articles.c.entity_id).distinct().where(articles.c.page_id == page_id).limit(2)
    holders = connection.scalars(query).all()
    return str(holders[0]) if len(holders) == 1 else page_id


def _stored(connection: Connection, entity_id: str, like: Article | AnyRow) -> AnyRow | None:
    query = select(articles).where(
        articles.c.entity_id == entity_id,
        articles.c.site == like.site,
        articles.c.language == like.language,
        articles.c.part == like.part,
    )
    return connection.execute(query).first()


def _compare(new: Article | AnyRow, old: AnyRow) -> int:
    """Positive if `new` is the later version. A known version beats an unknown one."""
    for field in ("revision", "modified"):
        ours, theirs = getattr(new, field), getattr(old, field)
        if ours and theirs:
            return int(ours > theirs) - int(ours < theirs)
    for field in ("revision", "modified"):
        if known := bool(getattr(new, field)) - bool(getattr(old, field)):
            return known
    return 0


def _settled(connection: Connection, job_id: str, stored: AnyRow) -> bool:
    """Whether this job has met the stored version, which another copy must then not replace."""
    met = (
        (job_items.c.article_id == stored.id)
        & (job_items.c.job_id == job_id)
        & (job_items.c.status != "older")
    )
    return bool(connection.scalar(select(exists().where(met))))


def images_to_embed(connection: Connection, job_id: str, batch: Sequence[Article]) -> list[str]:
    wanted: list[str] = []
    met: set[int] = set()
    for article in batch:
        if stored := _stored(connection, _entity_id(connection, article), article):
            order = _compare(article, stored)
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
        article_id, outcome = _put_one(connection, job_id, article, known)
        item = JobItem(
            kind="article", item=article.title, status=outcome, message=_MESSAGES.get(outcome, "")
        )
        jobs.record(connection, job_id, [item], article_id=article_id)


def _put_one(
    connection: Connection, job_id: str, article: Article, known: set[str]
) -> tuple[int, Outcome]:
    entity_id = _entity_id(connection, article)
    entities.ensure(connection, entity_id)
    if entity_id != _page_id(article):
        _absorb(connection, _page_id(article), entity_id)
    # A renamed page leaves a redirect under its old title.
    own_title = [] if article.site == RECORDS_SITE else [article.title]
    entities.add_redirects(connection, entity_id, [*article.redirects, *own_title])

    stored = _stored(connection, entity_id, article)
    order = _compare(article, stored) if stored else 1
    if stored and order < 0:
        return stored.id, "older"
    article = _with_stored_images(connection, article, stored, known)
    fingerprint = _fingerprint(article)
    if stored and order == 0 and _settled(connection, job_id, stored):
        return stored.id, "unchanged" if stored.fingerprint == fingerprint else "duplicate"
    if stored and stored.fingerprint == fingerprint:
        return stored.id, "unchanged"

    row = article.model_dump(exclude={"sections", "redirects"})
    row |= {"entity_id": entity_id, "page_id": _page_id(article), "fingerprint": fingerprint}
    if stored:
        _delete(connection, stored)
        row["id"] = stored.id
    article_id = connection.execute(articles.insert().returning(articles.c.id), row).scalar_one()
    _insert_sections(connection, entity_id, article_id, article)
    entities.refresh(connection, entity_id)
    images.add_chores(connection, "retag", images.of_entity(connection, entity_id))
    return article_id, "updated" if stored else "added"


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
                "text": section.text,
                "links": [(x.target, x.fragment, x.start, x.end) for x in section.links],
            }
        )
        for position, placement in enumerate(section.images):
            place = {"article_id": article_id, "section": index, "position": position}
            origin = {"origin": "article", "query": "", "score": 1.0}
            link_rows.append(place | origin | placement.model_dump(exclude={"location"}))
    insert_all(connection, sections, section_rows)
    insert_all(connection, links, link_rows)


def _delete(connection: Connection, stored: AnyRow) -> None:
    query = select(links.c.image_id).where(links.c.article_id == stored.id)
    images.release(connection, set(connection.scalars(query)))
    connection.execute(articles.delete().where(articles.c.id == stored.id))


def _absorb(connection: Connection, old_id: str, new_id: str) -> None:
    """Moves an entity known only by site and title to the id that has now been learned."""
    moving = connection.execute(select(articles).where(articles.c.entity_id == old_id)).all()
    if not moving:
        return
    for row in moving:
        if rival := _stored(connection, new_id, row):
            wins = _compare(row, rival) > 0
            _delete(connection, rival if wins else row)
        connection.execute(articles.update().where(articles.c.id == row.id), {"entity_id": new_id})
        own = sections.c.article_id == row.id
        for position, path in connection.execute(
            select(sections.c.position, sections.c.path).where(own)
        ).all():
            connection.execute(
                sections.update().where(own, sections.c.position == position),
                {"aspect_id": aspect_id(new_id, path)},
            )
    for row in connection.execute(select(decisions).where(decisions.c.entity_id == old_id)).all():
        moved = {**row._asdict(), "entity_id": new_id, "aspect_id": aspect_id(new_id, row.path)}
        images.replace_decision(connection, new_id, row.path, row.image_id, moved)
    entities.add_redirects(connection, new_id, entities.redirects(connection, old_id))
    connection.execute(schema.entities.delete().where(schema.entities.c.id == old_id))
    entities.refresh(connection, new_id)
    images.add_chores(connection, "retag", images.of_entity(connection, new_id))
