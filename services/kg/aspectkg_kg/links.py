"""Links as readers see them: what was harvested, under corrections and people's decisions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, func, literal, select

from aspectkg.browsing import Doubt
from aspectkg.curating import Correction
from aspectkg.domain import Credit, Decision, Link, LinkedImage
from aspectkg.errors import NotFoundError
from aspectkg.names import aspect_id, lineage
from aspectkg_kg.database import AnyRow, in_lists
from aspectkg_kg.entities import ARTICLE_ORDER
from aspectkg_kg.images import replace_decision
from aspectkg_kg.schema import articles, decisions, entities, images, links, ratings, sections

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
        *links.c["origin", "query", *Credit.model_fields],
        func.coalesce(ratings.c.score, links.c.score).label("score"),
        func.coalesce(ratings.c.twin, "").label("twin"),
        *ratings.c["action", "target", "target_score", "reason"],
        literal("unreviewed").label("status"),
    )
    .select_from(links.join(articles).join(entities).join(images))
    .join(
        sections,
        (sections.c.article_id == articles.c.id) & (sections.c.position == links.c.section),
    )
    .outerjoin(
        ratings,
        (ratings.c.entity_id == entities.c.id)
        & (ratings.c.aspect_id == sections.c.aspect_id)
        & (ratings.c.image_id == links.c.image_id),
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


def of_entity(connection: Connection, entity_id: str, corrected: bool = True) -> list[LinkedImage]:
    return _visible(_overlay(connection, _OF_ENTITY, entity_id, corrected))


def of_images(
    connection: Connection, ids: Sequence[str], corrected: bool = True
) -> list[LinkedImage]:
    overlays = (_overlay(connection, _OF_IMAGES, some, corrected) for some in in_lists(ids))
    return [image for overlay in overlays for image in _visible(overlay)]


def corrections(connection: Connection, entity_id: str) -> list[Correction]:
    found = {
        (fields["aspect_id"], fields["image_id"]): Correction.model_validate(fields)
        for fields in _overlay(connection, _OF_ENTITY, entity_id, corrected=False)
        if _is_corrected(fields)
    }
    return list(found.values())


def doubts(connection: Connection, entity_id: str, below: float) -> list[Doubt]:
    """Corrections first, and the lowest score first."""
    overlaid = list(_overlay(connection, _OF_ENTITY, entity_id, corrected=False))
    # A rejection would rule these too: an editor's link to the same image, there or beneath.
    vouched = {
        (fields["image_id"], above)
        for fields in overlaid
        if fields["origin"] != "search" and fields["status"] != "rejected"
        for above in lineage(entity_id, fields["path"])
    }
    verdicts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for row in connection.execute(_OF_ENTITY[1], {"key": entity_id}):
        verdicts[row.image_id][row.aspect_id] = row.status
    found = {}
    for fields in overlaid:
        key = (fields["image_id"], fields["aspect_id"])
        if fields["origin"] != "search" or fields["status"] != "unreviewed" or key in vouched:
            continue
        shown: dict[str, Any] = {"action": None, "reason": "", "target": [], "target_id": ""}
        if _is_corrected(fields):
            shown |= {"action": fields["action"], "reason": fields["reason"]}
        elif fields["score"] >= below:
            continue
        ruled = verdicts[fields["image_id"]]
        for verdict in ("accepted", "rejected"):
            shown[f"{verdict}_in"] = [aspect for aspect in ruled if ruled[aspect] == verdict]
        if shown["action"] == "move":
            targets = lineage(entity_id, fields["target"])
            if any(above in ruled for above in targets):
                continue
            shown |= {"target": fields["target"], "target_id": targets[-1]}
        found[key] = Doubt.model_validate(fields | shown)
    return sorted(found.values(), key=lambda doubt: (not doubt.action, doubt.score))


def _is_corrected(fields: dict[str, Any]) -> bool:
    """Never an editor's placement, nor one that a person has ruled on."""
    searched = fields["origin"] == "search" and fields["status"] == "unreviewed"
    return searched and fields["action"] in ("hide", "move")


def _visible(overlaid: Iterable[dict[str, Any]]) -> list[LinkedImage]:
    found: dict[str, LinkedImage] = {}
    for fields in overlaid:
        if fields["status"] == "rejected":
            continue
        image_id = fields["image_id"]
        if image_id not in found:
            found[image_id] = LinkedImage.model_validate(fields | {"id": image_id, "links": []})
        found[image_id].links.append(Link.model_validate(fields))
    return list(found.values())


def _overlay(
    connection: Connection, queries: Sequence[Executable], key: object, corrected: bool
) -> Iterator[dict[str, Any]]:
    """The deepest decision above a link rules it. One that rules none is a link of its own."""
    harvested, decided = (connection.execute(query, {"key": key}).all() for query in queries)
    rulings: defaultdict[str, dict[str, AnyRow]] = defaultdict(dict)
    for row in decided:
        rulings[row.image_id][row.aspect_id] = row
    applied = set()

    def rule(fields: dict[str, Any]) -> None:
        if on_image := rulings.get(fields["image_id"]):
            above = [n for n in lineage(fields["entity_id"], fields["path"]) if n in on_image]
            if above:
                fields["status"] = on_image[above[-1]].status
                applied.add((fields["image_id"], above[-1]))

    for row in harvested:
        fields = row._asdict()
        rule(fields)
        if corrected and _is_corrected(fields):
            if row.action == "hide":
                continue
            fields |= {"path": row.target, "aspect_id": aspect_id(row.entity_id, row.target)}
            fields["score"] = row.target_score
            rule(fields)
        if fields["status"] == "accepted":
            fields["score"] = max(fields["score"], 0.5)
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
