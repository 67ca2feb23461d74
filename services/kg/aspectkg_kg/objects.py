"""The `InstanceStore` interface over SQL. Relations are answered from indexes, never stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, exists, func, literal, select

from aspectkg.categories import coco_categories
from aspectkg.objects import (
    CONFIDENT,
    IMPORTED,
    Category,
    Companion,
    Companions,
    Gap,
    ImageName,
    ImageObjects,
    Instance,
    Need,
)
from aspectkg.vectors import Hit
from aspectkg_kg import images, schema
from aspectkg_kg.database import AnyRow, Database, in_lists, insert_all
from aspectkg_kg.schema import categories, examinations, instances, links, tallies

_SAME, _SIMILAR = 0.01, 0.05
_SAMPLE = 5000
_UNMASKED = select(*(column for column in instances.c if column.name != "mask"))


def _instance(row: AnyRow) -> Instance:
    fields = row._asdict()
    return Instance.model_validate(fields | {"box": fields})


def _tallies(image: ImageObjects) -> Iterator[dict[str, Any]]:
    counted = defaultdict(list)
    for instance in image.instances:
        if instance.confidence >= CONFIDENT:
            counted[instance.category].append(instance.confidence)
    for name, each in counted.items():
        row = {"image_id": image.image_id, "category": name}
        yield row | {"number": len(each), "confidence": max(each)}


def _add_categories(connection: Connection, names: set[str]) -> None:
    rows = []
    for name in sorted(names - set(connection.scalars(select(categories.c.name)))):
        known = coco_categories().get(name)
        wordnet, wikidata = (known.wordnet, known.wikidata) if known else ("", "")
        rows.append(
            dict(Category(name=name, wordnet=wordnet, wikidata=wikidata, instances=0, images=0))
        )
    insert_all(connection, categories, rows)


def _meets(need: Need, image_id: ColumnElement[str]) -> ColumnElement[bool]:
    own = tallies.alias()
    number = select(own.c.number).where(own.c.category == need.category, own.c.image_id == image_id)
    found = func.coalesce(number.scalar_subquery(), 0)
    return found >= need.least if need.most is None else found.between(need.least, need.most)


def _containing(connection: Connection, needs: Sequence[Need]) -> Select[Any, Any]:
    def frequency(need: Need) -> int:
        images = select(categories.c.images).where(categories.c.name == need.category)
        return connection.scalar(images) or 0

    query: Select[Any, Any]
    if present := [need for need in needs if need.least]:
        rarest = min(present, key=frequency) if present[1:] else present[0]
        query = select(tallies.c.image_id, tallies.c.confidence)
        query = query.where(tallies.c.category == rarest.category, tallies.c.number >= rarest.least)
        query = query.order_by(tallies.c.confidence.desc(), tallies.c.image_id.desc())
        needs = [need for need in needs if need is not rarest or need.most is not None]
    else:
        query = select(examinations.c.image_id, literal(1.0)).order_by(examinations.c.image_id)
    return query.where(*(_meets(need, query.selected_columns.image_id) for need in needs))


class SqlInstances:
    def __init__(self, database: Database) -> None:
        self._read = database.read
        self._write = database.write

    def _column(self, query: Select[Any]) -> list[str]:
        with self._read() as connection:
            return list(connection.scalars(query))

    def undetected(self, model: str, min_confidence: float) -> list[str]:
        alike = (examinations.c.source == model) & (examinations.c.min_confidence == min_confidence)
        image = schema.images.c.id
        done = exists().where(
            examinations.c.image_id == image, alike | (examinations.c.source == IMPORTED)
        )
        return self._column(select(image).where(images.IN_USE, ~done).order_by(image))

    def image_names(self) -> list[ImageName]:
        with self._read() as connection:
            rows = connection.execute(select(links.c.image_id, links.c.file).distinct())
            return [ImageName(**row._asdict()) for row in rows]

    def put_objects(self, found: Sequence[ImageObjects]) -> None:
        with self._write() as connection:
            known = images.known(connection, [image.image_id for image in found])
            kept = {image.image_id: image for image in found if image.image_id in known}.values()
            for some in in_lists(known):
                images.release_objects(connection, some)
                connection.execute(examinations.delete().where(examinations.c.image_id.in_(some)))
            rows = [
                instance.model_dump(exclude={"box"})
                | instance.box.model_dump()
                | {"position": position, "collection": ""}
                for image in kept
                for position, instance in enumerate(image.instances)
            ]
            _add_categories(connection, {i.category for image in kept for i in image.instances})
            columns = set(examinations.c.keys())
            insert_all(connection, examinations, [i.model_dump(include=columns) for i in kept])
            insert_all(connection, instances, rows)
            insert_all(connection, tallies, [row for image in kept for row in _tallies(image)])
            for some in in_lists(known):
                images.count_objects(connection, some, +1)

    def objects_of(self, image_ids: Sequence[str]) -> list[ImageObjects]:
        image = schema.images.c.id
        linked = select(func.min(links.c.file)).where(links.c.image_id == image).scalar_subquery()
        heads = select(
            image.label("image_id"),
            *schema.images.c["width", "height"],
            *examinations.c["source", "min_confidence"],
            func.coalesce(func.nullif(examinations.c.file_name, ""), linked).label("file_name"),
        ).select_from(schema.images.outerjoin(examinations))
        ordered = select(instances).order_by(instances.c.confidence.desc(), instances.c.position)
        found: dict[str, ImageObjects] = {}
        with self._read() as connection:
            for some in in_lists(image_ids):
                for head in connection.execute(heads.where(image.in_(some)).order_by(image)):
                    given = {name: v for name, v in head._asdict().items() if v is not None}
                    found[head.image_id] = ImageObjects(**given)
                for row in connection.execute(ordered.where(instances.c.image_id.in_(some))):
                    found[row.image_id].instances.append(_instance(row))
        return list(found.values())

    def examined(self, after: str, limit: int) -> list[str]:
        image = examinations.c.image_id
        return self._column(select(image).where(image > after).order_by(image).limit(limit))

    def find_instances(self, ids: Sequence[str]) -> list[Instance]:
        with self._read() as connection:
            queries = (_UNMASKED.where(instances.c.id.in_(some)) for some in in_lists(ids))
            return [_instance(row) for query in queries for row in connection.execute(query)]

    def instance_ids(self) -> list[str]:
        return self._column(select(instances.c.id))

    def unembedded(self, collection: str) -> list[str]:
        query = select(instances.c.image_id).where(instances.c.collection != collection)
        return self._column(query.distinct())

    def note_embedded(self, ids: Sequence[str], collection: str) -> None:
        with self._write() as connection:
            for some in in_lists(ids):
                change = instances.update().where(instances.c.id.in_(some))
                connection.execute(change, {"collection": collection})

    def category_names(self) -> list[str]:
        return self._column(select(categories.c.name).order_by(categories.c.name))

    def category_counts(self) -> list[Category]:
        query = select(categories).where(categories.c.images > 0)
        with self._read() as connection:
            rows = connection.execute(query.order_by(categories.c.images.desc(), categories.c.name))
            return [Category(**row._asdict()) for row in rows]

    def companions_of(self, category: str) -> Companions:
        # Ids are hashes, so the first of them are a random sample.
        own = tallies.alias()
        showing = select(own.c.image_id).where(own.c.category == category).order_by(own.c.image_id)
        sample = showing.limit(_SAMPLE).subquery()
        together = select(tallies.c.category).join(sample, sample.c.image_id == tallies.c.image_id)
        with self._read() as connection:
            # Grouping in SQL would tempt the planner to read every tally in order of category.
            counts = Counter(connection.scalars(together))
            sampled = connection.scalar(showing.offset(_SAMPLE).limit(1)) is not None
        seen = counts.pop(category, 0)
        companions = [
            Companion(category=name, images=number, share=number / seen)
            for name, number in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        ]
        return Companions(category=category, images=seen, sampled=sampled, companions=companions)

    def containing(self, needs: Sequence[Need], limit: int) -> list[Hit]:
        with self._read() as connection:
            rows = connection.execute(_containing(connection, needs).limit(limit))
            return [Hit(id=image, score=score) for image, score in rows]

    def containing_among(self, needs: Sequence[Need], image_ids: Sequence[str]) -> list[Hit]:
        with self._read() as connection:
            query = _containing(connection, needs).order_by(None)
            parts = (query.where(query.selected_columns[0].in_(x)) for x in in_lists(image_ids))
            rows = [row for part in parts for row in connection.execute(part)]
        return [Hit(id=i, score=score) for i, score in sorted(rows, key=lambda r: (-r[1], r[0]))]

    def near_in_confidence(self, instance: Instance, gap: Gap, limit: int) -> list[Instance]:
        own, other = instance.confidence, instances.c.confidence

        def at(difference: float) -> float:
            return round(own + difference, 12)  # Or 0.29 would be less than 0.01 from 0.28.

        above: ColumnElement[bool]
        below: ColumnElement[bool]
        if gap == "same":
            above, below = (
                (other >= own) & (other < at(_SAME)),
                (other < own) & (other > at(-_SAME)),
            )
        else:
            above = other.between(at(_SAME), at(_SIMILAR))
            below = other.between(at(-_SIMILAR), at(-_SAME))
        kin = _UNMASKED.where(instances.c.category == instance.category).limit(limit + 1)
        sides = (
            kin.where(above).order_by(other, instances.c.id),
            kin.where(below).order_by(other.desc(), instances.c.id.desc()),
        )
        with self._read() as connection:
            rows = [r for side in sides for r in connection.execute(side) if r.id != instance.id]
        rows.sort(key=lambda row: abs(row.confidence - own))
        return list(map(_instance, rows[:limit]))
