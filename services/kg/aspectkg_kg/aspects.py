"""An entity's aspects. Sections of its articles that have the same path are one aspect."""

from collections import defaultdict

from sqlalchemy import Connection, select

from aspectkg.domain import Aspect
from aspectkg.names import lineage
from aspectkg_kg import links
from aspectkg_kg.entities import ARTICLE_ORDER
from aspectkg_kg.schema import articles, sections

_IN_ORDER = (*ARTICLE_ORDER, sections.c.position)


def of_entity(connection: Connection, entity_id: str) -> list[Aspect]:
    """In reading order, with each aspect's children right after it."""
    outline = [
        (row.aspect_id, row.path, [row.language])
        for row in connection.execute(
            select(sections.c.aspect_id, sections.c.path, articles.c.language)
            .join(articles)
            .where(articles.c.entity_id == entity_id)
            .order_by(*_IN_ORDER)
        )
    ]
    at: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for place in links.places(connection, entity_id):
        at[place.path].add(place.image_id)
        # A person's link keeps its aspect when the article drops the section.
        if place.origin == "person":
            above = enumerate(lineage(entity_id, place.path))
            outline += [(name, place.path[:depth], []) for depth, name in above]
    shown: defaultdict[str, set[str]] = defaultdict(set)
    for placed, images in at.items():
        for name in lineage(entity_id, placed):
            shown[name] |= images

    found: dict[str, Aspect] = {}
    for name, path, languages in outline:
        if name in found:
            found[name].languages = list(dict.fromkeys(found[name].languages + languages))
        elif path:
            found[name] = Aspect(
                id=name, path=path, languages=languages, image_count=len(shown[name])
            )
    rank = {name: index for index, name in enumerate(found)}
    return sorted(
        found.values(),
        key=lambda aspect: [rank.get(name, -1) for name in lineage(entity_id, aspect.path)],
    )


def texts(connection: Connection, entity_id: str, aspect_id: str) -> list[str]:
    """What each of the entity's articles says under this aspect, the main article first."""
    query = (
        select(sections.c.text)
        .join(articles)
        .where(articles.c.entity_id == entity_id, sections.c.aspect_id == aspect_id)
        .order_by(*_IN_ORDER)
    )
    return [text for text in connection.scalars(query) if text]
