"""Links as readers see them: what was harvested, under corrections and people's decisions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args

from sqlalchemy import (
    Connection,
    Executable,
    ScalarResult,
    bindparam,
    exists,
    func,
    literal,
    select,
)

from aspectkg.browsing import Doubt
from aspectkg.curating import Action, Correction
from aspectkg.domain import Credit, Decision, Link, LinkedImage
from aspectkg.errors import NotFoundError
from aspectkg.names import aspect_id, lineage
from aspectkg_kg.database import in_lists
from aspectkg_kg.entities import ARTICLE_ORDER
from aspectkg_kg.images import replace_decision
from aspectkg_kg.schema import articles, decisions, entities, images, links, ratings, sections

_CORRECTING = get_args(Action)
ACTED_ON = ratings.c.action.in_(_CORRECTING)
_RATED = (
    links.join(articles)
    .join(
        sections,
        (sections.c.article_id == articles.c.id) & (sections.c.position == links.c.section),
    )
    .outerjoin(
        ratings,
        (ratings.c.entity_id == articles.c.entity_id)
        & (ratings.c.aspect_id == sections.c.aspect_id)
        & (ratings.c.image_id == links.c.image_id),
    )
)
_SCORE = func.coalesce(ratings.c.score, links.c.score)
# Where each link is, and no more, since a row's cost is in its columns.
_HARVESTED = (
    select(
        articles.c.entity_id,
        *sections.c["aspect_id", "path"],
        *links.c["image_id", "origin"],
        _SCORE.label("score"),
        *ratings.c["action", "target", "target_score"],
        literal("unreviewed").label("status"),
    )
    .select_from(_RATED.join(entities, entities.c.id == articles.c.entity_id))
    .order_by(entities.c.sort_key, entities.c.id, *ARTICLE_ORDER, links.c.section, links.c.position)
)
_DECIDED = (
    select(
        *decisions.c["entity_id", "aspect_id", "path", "image_id"],
        literal("person").label("origin"),
        literal(1.0).label("score"),
        decisions.c.verdict.label("status"),
    )
    .select_from(decisions.join(entities).join(images, images.c.id == decisions.c.image_id))
    .order_by(decisions.c.decided_at, *decisions.primary_key)
)
_CONTEXT = (
    entities.c.name.label("entity_name"),
    entities.c.types.label("entity_types"),
    *images.c["media_type", "width", "height"],
)
_WHOLE = (
    _HARVESTED.join(images).add_columns(
        *_CONTEXT,
        *links.c["query", *Credit.model_fields],
        func.coalesce(ratings.c.twin, "").label("twin"),
        ratings.c.reason,
    ),
    _DECIDED.add_columns(*_CONTEXT, literal("").label("query"), *decisions.c[*Credit.model_fields]),
)
_PLACES = [q.where(entities.c.id == bindparam("key")) for q in (_HARVESTED, _DECIDED)]
_OF_ENTITY = [q.where(entities.c.id == bindparam("key")) for q in _WHOLE]
_OF_IMAGES = [q.where(images.c.id.in_(bindparam("key"))) for q in _WHOLE]


class Place(NamedTuple):
    image_id: str
    path: tuple[str, ...]
    origin: str


def places(connection: Connection, entity_id: str) -> list[Place]:
    """An entity's visible links in brief, which is several times quicker than `of_entity`."""
    return [
        Place(fields["image_id"], tuple(fields["path"]), fields["origin"])
        for fields in _overlay(connection, _PLACES, entity_id, corrected=True)
        if fields["status"] != "rejected"
    ]


def of_entity(connection: Connection, entity_id: str, corrected: bool = True) -> list[LinkedImage]:
    return _visible(_overlay(connection, _OF_ENTITY, entity_id, corrected))


def beneath(connection: Connection, entity_id: str, aspect: str) -> list[LinkedImage]:
    """Those of `of_entity` that have a link in this aspect or beneath it, in the same order."""
    placed = places(connection, entity_id)
    paths = {path for path in {p.path for p in placed} if aspect in lineage(entity_id, path)}
    wanted = {place.image_id for place in placed if place.path in paths}
    ordered = [image for image in dict.fromkeys(p.image_id for p in placed) if image in wanted]
    overlays = (_overlay(connection, _OF_IMAGES, some, True) for some in in_lists(ordered))
    own = (fields for overlay in overlays for fields in overlay if fields["entity_id"] == entity_id)
    found = {image.id: image for image in _visible(own)}
    return [found[image] for image in ordered]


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


def doubted(connection: Connection, below: float) -> ScalarResult[str]:
    """The entities that may have `doubts`, in order. SQLite works out only those that are read."""
    doubtful = (below > _SCORE) | ACTED_ON
    own = (articles.c.entity_id == entities.c.id) & (links.c.origin == "search")
    has_one = exists().select_from(_RATED).where(own, doubtful)
    return connection.scalars(select(entities.c.id).where(has_one).order_by(entities.c.id))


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
    return searched and fields["action"] in _CORRECTING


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
    harvested, decided = (_rows(connection, query, key) for query in queries)
    rulings: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for fields in decided:
        rulings[fields["image_id"]][fields["aspect_id"]] = fields["status"]
    applied = set()

    def rule(fields: dict[str, Any]) -> None:
        if on_image := rulings.get(fields["image_id"]):
            above = [n for n in lineage(fields["entity_id"], fields["path"]) if n in on_image]
            if above:
                fields["status"] = on_image[above[-1]]
                applied.add((fields["image_id"], above[-1]))

    for fields in harvested:
        rule(fields)
        if corrected and _is_corrected(fields):
            if fields["action"] == "hide":
                continue
            fields |= {"path": fields["target"], "score": fields["target_score"]}
            fields["aspect_id"] = aspect_id(fields["entity_id"], fields["path"])
            rule(fields)
        if fields["status"] == "accepted":
            fields["score"] = max(fields["score"], 0.5)
        yield fields
    yield from (one for one in decided if (one["image_id"], one["aspect_id"]) not in applied)


def _rows(connection: Connection, query: Executable, key: object) -> list[dict[str, Any]]:
    result = connection.execute(query, {"key": key})
    names = list(map(str, result.keys()))
    return [dict(zip(names, row, strict=True)) for row in result.all()]  # Quicker than _asdict.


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
