"""An article as rows: its own, its sections' and its links'."""

import hashlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from aspectkg.articles import Article
from aspectkg.names import aspect_id
from aspectkg_kg import identity
from aspectkg_kg.database import AnyRow, insert_all
from aspectkg_kg.schema import links, sections

_NO_COLUMNS = {"sections", "redirects", "record", "source_digest", "is_abridged"}


def row(entity_id: str, article: Article, fingerprint: str) -> dict[str, Any]:
    return article.model_dump(exclude=_NO_COLUMNS) | {
        "entity_id": entity_id,
        "stated_id": article.entity_id,
        "page_id": identity.page_id(article),
        "fingerprint": fingerprint,
    }


def fingerprint(article: Article) -> str:
    """Covers what is stored, and nothing that differs between two copies of one version."""
    content = article.model_dump_json(
        exclude={
            "entity_id": True,
            "part": True,
            "redirects": True,
            "source_digest": True,
            "is_abridged": True,
            # Other articles keep the fingerprints that graphs have stored.
            "record": set() if article.record else True,
            "sections": {"__all__": {"images": {"__all__": {"location"}}}},
        }
    )
    return hashlib.sha256(content.encode()).hexdigest()


def with_stored_images(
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


def insert_sections(connection: Connection, stored: Sequence[tuple[str, int, Article]]) -> None:
    """Takes each article with its entity's id and its own."""
    section_rows, link_rows = [], []
    for entity_id, article_id, article in stored:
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
