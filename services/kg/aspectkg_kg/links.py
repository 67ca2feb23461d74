"""Links as readers see them: what was harvested, with people's decisions laid over it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, literal, select

from aspectkg.domain import Credit, Decision, Link, LinkedImage
from aspectkg.errors import NotFoundError
from aspectkg.names import aspect_id, lineage
from aspectkg_kg.database import AnyRow, in_lists
from aspectkg_kg.entities import ARTICLE_ORDER
from aspectkg_kg.images import replace_decision
from aspectkg_kg.schema import articles, decisions, entities, images, links, sections

_CONTEXT = (
    entities.c.id.label("entity_id"),
    entities.c.name.label("entity_name"),
    entities.c.types.label("entity_types"),
    images.c.id.label("image_id"),
    images.c.media_type,
    images.c.width,
    images.c.height,
)
_HARVESTED = (
    select(
        *_CONTEXT,
        sections.c.aspect_id,
        sections.c.path,
        *links.c["origin", "query", "score", *Credit.model_fields],
        literal("unreviewed").label("status"),
    )
    .select_from(links.join(articles).join(entities).join(images))
    .join(
        sections,
        (sections.c.article_id == articles.c.id) & (sections.c.position == links.c.section),
    )
    .order_by(entities.c.sort_key, entities.c.id, *ARTICLE_ORDER, links.c.section, links.c.position)
)
_DECIDED = (
    select(
        *_CONTEXT,
        *decisions.c["aspect_id", "path", *Credit.model_fields],
        decisions.c.verdict.label("status"),
        literal("person").label("origin"),
        literal("").label("query"),
        literal(1.0).label("score"),
    )
    .select_from(decisions.join(entities).join(images, images.c.id == decisions.c.image_id))
    .order_by(decisions.c.decided_at, *decisions.primary_key)
)
_OF_ENTITY = [q.where(entities.c.id == bindparam("key")) for q in (_HARVESTED, _DECIDED)]
_OF_IMAGES = [q.where(images.c.id.in_(bindparam("key"))) for q in (_HARVESTED, _DECIDED)]


def of_entity(connection: Connection, entity_id: str) -> list[LinkedImage]:
    return _visible(*(connection.execute(q, {"key": entity_id}).all() for q in _OF_ENTITY))


def of_images(connection: Connection, ids: Sequence[str]) -> list[LinkedImage]:
    return [
        image
        for some in in_lists(ids)
        for image in _visible(*(connection.execute(q, {"key": some}).all() for q in _OF_IMAGES))
    ]


def _visible(harvested: Sequence[AnyRow], decided: Sequence[AnyRow]) -> list[LinkedImage]:
    found: dict[str, LinkedImage] = {}
    for fields in _overlay(harvested, decided):
        if fields["status"] == "rejected":
            continue
        image_id = fields["image_id"]
        if image_id not in found:
            found[image_id] = LinkedImage.model_validate(fields | {"id": image_id, "links": []})
        found[image_id].links.append(Link.model_validate(fields))
    return list(found.values())


def _overlay(harvested: Sequence[AnyRow], decided: Sequence[AnyRow]) -> Iterator[dict[str, Any]]:
    """The deepest decision above a link rules it. One that rules none is a link of its own."""
    rulings: defaultdict[str, dict[str, AnyRow]] = defaultdict(dict)
    for row in decided:
        rulings[row.image_id][row.aspect_id] = row
    applied = set()
    for row in harvested:
        fields = row._asdict()
        if on_image := rulings.get(row.image_id):
            above = [name for name in lineage(row.entity_id, row.path) if name in on_image]
            if above:
                fields["status"] = on_image[above[-1]].status
                applied.add((row.image_id, above[-1]))
        yield fields
    yield from (row._asdict() for row in decided if (row.image_id, row.aspect_id) not in applied)


def decide(connection: Connection, decision: Decision) -> None:
    key = {"key": [decision.image_id]}
    sources = [row for query in _OF_IMAGES for row in connection.execute(query, key)]
    if not sources:
        raise NotFoundError(f"No image has the id {decision.image_id!r}.")
    ruled = aspect_id(decision.entity_id, decision.path)
    if not decision.verdict and all(r.origin != "person" or r.aspect_id != ruled for r in sources):
        raise NotFoundError("There is no decision on this image for that entity and aspect.")
    row = None
    if decision.verdict:
        source = min(sources, key=lambda row: row.entity_id != decision.entity_id)
        row = {
            **Credit.model_validate(source._mapping).model_dump(),
            **decision.model_dump(),
            "aspect_id": ruled,
            "decided_at": datetime.now(UTC),
        }
    replace_decision(connection, decision.entity_id, decision.path, decision.image_id, row)
