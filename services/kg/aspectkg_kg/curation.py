"""The `Curation` interface over SQL: ratings, corrections and assigned images."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, exists, func, select

from aspectkg.articles import RECORDS_SITE, Article, Section
from aspectkg.browsing import DoubtPage, Facets
from aspectkg.curating import Correction, CorrectionPage, Rated, Subject
from aspectkg.domain import LinkedImage, next_offset
from aspectkg.interfaces import Correcting
from aspectkg.names import aspect_id, fold
from aspectkg_kg import articles, browsing, entities, images, links, reading, schema
from aspectkg_kg.database import Database, insert_all
from aspectkg_kg.remembering import until_an_entity_changes
from aspectkg_kg.schema import ratings

# It sorts after every file's name, so it never becomes an entity's main article.
_ASSIGNED = "~assigned"
_UNCORRECTED = ", uncorrected"
_UNDONE = "undone"
_CORRECTION = ("action", "target", "target_score", "reason")
_SECTIONS = schema.sections.join(schema.articles)
_IS_ASPECT = schema.sections.c.position > 0
_OWN_RATINGS = ratings.c.entity_id == bindparam("entity")
_WITH_ACTION = select(ratings).where(_OWN_RATINGS, ratings.c.action.is_not(None))
_DROP_RATINGS = ratings.delete().where(_OWN_RATINGS)
_ASPECT_IDS = (
    select(schema.sections.c.aspect_id)
    .select_from(_SECTIONS)
    .where(schema.articles.c.entity_id == bindparam("entity"))
)


class SqlCuration:
    def __init__(self, database: Database) -> None:
        self._read = database.read
        self._write = database.write

    def unrated(self, rater: str, to_correct: bool) -> list[str]:
        done = [rater] if to_correct else [rater, rater + _UNCORRECTED]
        query = (
            select(schema.entities.c.id)
            .select_from(schema.entities.join(schema.articles).join(schema.links))
            .where(schema.entities.c.rater.not_in(done))
            .group_by(schema.entities.c.id)
            .having((func.count() > 1) | (func.max(schema.links.c.origin) != "article"))
            .order_by(schema.entities.c.id)
        )
        with self._read() as connection:
            return list(connection.scalars(query))

    def illustrated(self, searched_only: bool = False) -> list[str]:
        wanted = schema.links.c.origin == "search" if searched_only else schema.links.c.section > 0
        shown = exists().where(schema.links.c.article_id == schema.articles.c.id, wanted)
        query = select(schema.articles.c.entity_id).where(shown).distinct()
        with self._read() as connection:
            return sorted(connection.scalars(query))

    def uncorrected_images(self, entity_id: str) -> list[LinkedImage]:
        with self._read() as connection:
            return links.of_entity(connection, entity_id, corrected=False)

    def put_ratings(self, rated: Rated, rater: str, correcting: Correcting) -> list[Correction]:
        this = schema.entities.c.id == rated.entity_id
        with self._write() as connection:
            version = connection.scalar(select(schema.entities.c.version).where(this))
            if version is None:
                return []
            is_corrected = _replace_ratings(connection, rated, correcting)
            entities.touch(connection, this)
            if version == rated.version:
                rater += _UNCORRECTED if correcting == "keep" and rated.has_searched else ""
                connection.execute(schema.entities.update().where(this), {"rater": rater})
            found = links.corrections(connection, rated.entity_id) if is_corrected else []
            if correcting == "try":
                connection.rollback()
            return found

    def undo_corrections(self, entity_id: str) -> list[Correction]:
        with self._write() as connection:
            found = links.corrections(connection, entity_id)
            active = ratings.update().where(ratings.c.entity_id == entity_id, links.ACTED_ON)
            connection.execute(active, {"action": _UNDONE})
            images.add_chores(connection, "retag", {each.image_id for each in found})
            entities.touch(connection, schema.entities.c.id == entity_id)
            return found

    def corrections(self, entity_id: str | None, limit: int, offset: int) -> CorrectionPage:
        found: list[Correction] = []
        with self._read() as connection:
            for entity in [entity_id] if entity_id else _corrected(connection):
                found += links.corrections(connection, entity)
                if len(found) > offset + limit:
                    break
        following = next_offset(offset, limit, len(found))
        return CorrectionPage(corrections=found[offset : offset + limit], next_offset=following)

    def doubts(self, entity_id: str | None, below: float, limit: int, offset: int) -> DoubtPage:
        with self._read() as connection:
            return browsing.doubts(connection, entity_id, below, limit, offset)

    def facets(self) -> Facets:
        with self._read() as connection:
            return browsing.facets(connection)

    def hidden_image(self, image_id: str) -> LinkedImage | None:
        with self._read() as connection:
            return next(iter(links.of_images(connection, [image_id], corrected=False)), None)

    def has_own_aspects(self, entity_id: str) -> bool:
        own = (schema.articles.c.entity_id == entity_id) & (schema.articles.c.part != _ASSIGNED)
        query = select(schema.sections.c.position).select_from(_SECTIONS).where(own, _IS_ASPECT)
        with self._read() as connection:
            return connection.scalar(query.limit(1)) is not None

    def vocabulary(self, types: Sequence[str], limit: int) -> dict[str, int]:
        query = select(schema.articles.c.entity_id, schema.sections.c.path).select_from(_SECTIONS)
        query = query.where(_IS_ASPECT, schema.articles.c.part != _ASSIGNED)
        if types:
            query = query.where(schema.articles.c.entity_id.in_(entities.of_types(types)))
        with self._read() as connection:
            used = sorted({(row.entity_id, row.path[0]) for row in connection.execute(query)})
        spellings = {fold(label): label for _, label in reversed(used)}
        return dict(Counter(spellings[fold(label)] for _, label in used).most_common(limit))

    def put_assigned(self, job_id: str, subject: Subject, sections: Sequence[Section]) -> None:
        with self._write() as connection:
            article = _assigned(connection, subject)
            by_id = {aspect_id("", section.path): section for section in article.sections}
            for section in sections:
                own = by_id.setdefault(aspect_id("", section.path), Section(path=section.path))
                have = {placement.image_id for placement in own.images}
                own.images += [p for p in section.images if p.image_id not in have]
            article.sections = list(by_id.values())
            articles.put(connection, job_id, [article])


def _replace_ratings(connection: Connection, rated: Rated, correcting: Correcting) -> bool:
    """Returns whether any of the new ones has an action."""
    own = {"entity": rated.entity_id}
    old = {(row.aspect_id, row.image_id): row for row in connection.execute(_WITH_ACTION, own)}
    present = set(connection.scalars(_ASPECT_IDS, own) if old else ())
    rows = []
    for rating in rated.ratings:
        row = rating.model_dump() | {"entity_id": rated.entity_id}
        earlier = old.get((rating.aspect_id, rating.image_id))
        undone = earlier and earlier.action == _UNDONE
        if correcting == "keep" or rated.unjudged or (correcting == "apply" and undone):
            row |= {"action": None, "target": [], "reason": ""}
            if earlier and aspect_id(rated.entity_id, earlier.target) in present:
                row |= {name: getattr(earlier, name) for name in _CORRECTION}
        rows.append(row)
    connection.execute(_DROP_RATINGS, own)
    insert_all(connection, ratings, rows)
    acted_on = {row["image_id"] for row in rows if row["action"]}
    images.add_chores(connection, "retag", acted_on | {image for _, image in old})
    return bool(acted_on)


@until_an_entity_changes
def _corrected(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(ratings.c.entity_id).where(links.ACTED_ON).distinct()))


def _assigned(connection: Connection, subject: Subject) -> Article:
    """Assigned images are an article of their own, so every rule for links holds for them."""
    own = (schema.articles.c.entity_id == subject.id) & (schema.articles.c.part == _ASSIGNED)
    if stored := reading.with_placements(connection, own):
        return stored.model_copy(update={"entity_id": subject.id, "title": subject.name})
    return Article(
        site=RECORDS_SITE,
        language=entities.get(connection, subject.id).language if subject.id else "en",
        title=subject.name,
        entity_id=subject.id,
        part=_ASSIGNED,
        types=[] if subject.id else subject.types,
        sections=[Section(path=[])],
    )
