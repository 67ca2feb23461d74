"""Relations between instances: `python -m benchmarks.objects likeness` or `... scale [CROPS]`."""

import json
import sqlite3
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from PIL import Image
from pycocotools import mask as rle

import aspectkg
from aspectkg.categories import coco_categories
from aspectkg.formats import coco, masks
from aspectkg.names import aspect_id, image_id
from aspectkg.objects import CROPS
from aspectkg.settings import Settings
from aspectkg.vectors import Space, unit
from aspectkg_cli.wiring import DATABASE_FILE, Embedded
from aspectkg_kg.database import Database
from aspectkg_kg.images import recount_objects
from benchmarks.data import CACHE, DATA

PER_IMAGE = 8
PER_ENTITY = 100


def _xywh(box):
    return list(box.model_dump().values())


def _outline(detection):
    x, y, width, height = _xywh(detection.box)
    whole = Image.fromarray(rle.decode(masks.as_coco(detection.mask)) * 255)
    return np.array(whole.crop((x, y, x + width + 1, y + height + 1)).resize((32, 32))) > 127


def _annotated(graph):
    """The detected instances that match an annotation, each with its outline and its scene."""
    found = {}
    for picture in coco.read(DATA / "coco/instances.json").pictures:
        truth = [a.detection for a in picture.annotations if not a.crowd]
        scene = {each.category for each in truth}
        image = image_id((DATA / "coco/images" / picture.file_name).read_bytes())
        for instance in graph.instances(image).instances:
            if kin := [each for each in truth if each.category == instance.category]:
                iou = rle.iou([_xywh(instance.box)], [_xywh(k.box) for k in kin], [0] * len(kin))
                if iou.max() >= 0.5:
                    truth.remove(match := kin[iou.argmax()])
                    found[instance.id] = instance, _outline(match), scene - {match.category}
    return found


def likeness():
    """Judged by what COCO's annotators drew, which neither relation sees."""
    with TemporaryDirectory() as scratch:
        pictures = sorted((DATA / "coco/images").iterdir())
        for path in pictures:
            Path(scratch, path.name).write_bytes(path.read_bytes())
        record = {"name": "COCO", "images": [{"path": path.name} for path in pictures]}
        Path(scratch, "coco.jsonl").write_text(json.dumps(record))
        with aspectkg.open_graph(CACHE / "graph-coco", create=True) as graph:
            if not graph.stats().images:
                graph.build(Path(scratch, "coco.jsonl"))
            graph.detect()
            known = _annotated(graph)
            rows = defaultdict(list)
            for own, outline, scene in known.values():
                judged = {
                    other.id: (
                        (outline & shape).sum() / max((outline | shape).sum(), 1),
                        len(scene & around) / len(scene | around) if scene | around else 1,
                    )
                    for other, shape, around in known.values()
                    if other.category == own.category and other.image_id != own.image_id
                }
                for relation in ("appearance", "same", "similar") if len(judged) >= 5 else ():
                    related = graph.related(own.id, relation, limit=1000).instances
                    if first := next((judged[r.id] for r in related if r.id in judged), None):
                        chance = np.mean(list(judged.values()), axis=0)
                        rows[relation].append((own.image_id, first, chance))
    for relation, each in rows.items():
        images, scores, chance = (np.array(column) for column in zip(*each, strict=True))
        groups = [(scores - chance)[images == image] for image in np.unique(images)]
        draws = np.random.default_rng(0).integers(len(groups), size=(2000, len(groups)))
        gains = [np.concatenate([groups[i] for i in draw]).mean(axis=0) for draw in draws]
        low, high = np.percentile(gains, [2.5, 97.5], axis=0)
        print(f"{relation}: {len(each)} instances in {len(groups)} images")
        for n, name in enumerate(("outline IoU", "scene Jaccard")):
            print(
                f"  {name} {scores[:, n].mean():.3f}, chance {chance[:, n].mean():.3f}, "
                f"95% interval of the gain {low[n]:+.3f} to {high[n]:+.3f}"
            )


def _insert(database, table, columns, rows):
    """Columns that the queries don't depend on get an empty value."""
    blank = {"JSON": "'[]'", "TEXT": "''"}
    described = database.execute(f"PRAGMA table_info({table})").fetchall()
    rest = {c[1]: blank.get(c[2], "0") for c in described if c[3] and c[1] not in columns.split()}
    values = ["?"] * len(columns.split()) + list(rest.values())
    names = ", ".join([*columns.split(), *rest])
    database.executemany(f"INSERT INTO {table} ({names}) VALUES ({', '.join(values)})", rows)


def _load_synthetic(file, size, random):
    """30% are persons, as in COCO, and the other categories fall off as 1 / rank."""
    names = list(coco_categories())
    weights = np.array([0.3, *(0.7 * (w := 1 / np.arange(2, 81)) / w.sum())])
    images = sorted(random.bytes(32).hex() for _ in range(size // PER_IMAGE))
    entities = range(len(images) // PER_ENTITY + 1)
    kinds = random.choice(80, size, p=weights).tolist()
    confidences = (0.5 + 0.5 * random.beta(2, 0.5, size)).tolist()
    boxes = random.uniform(1, 300, (size, 4)).tolist()
    rows = [
        (f"{image[:16]}{n:016x}", image, names[kinds[n]], confidences[n], *boxes[n])
        for n in range(size)
        for image in [images[n // PER_IMAGE]]
    ]
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("PRAGMA cache_size = -1000000")
        _insert(db, "entities", "id name", [(f"E{e}", f"Synthetic {e}") for e in entities])
        _insert(db, "articles", "id entity_id", [(e, f"E{e}") for e in entities])
        _insert(
            db, "sections", "article_id aspect_id", [(e, aspect_id(f"E{e}", [])) for e in entities]
        )
        _insert(db, "images", "id", zip(images))
        placed = [(*divmod(n, PER_ENTITY), image, "article") for n, image in enumerate(images)]
        _insert(db, "links", "article_id position image_id origin", placed)
        _insert(db, "examinations", "image_id source", [(i, "synthetic") for i in images])
        _insert(db, "categories", "name", zip(names))
        _insert(db, "instances", "id image_id category confidence x y width height", rows)
        db.execute(
            "INSERT INTO tallies SELECT category, image_id, count(*), max(confidence) "
            "FROM instances GROUP BY 1, 2"
        )
        db.commit()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return rows


def _time(name, query, arguments):
    seconds = []
    for argument in arguments:
        started = perf_counter()
        query(argument)
        seconds.append(perf_counter() - started)
    print(f"  {name}: {median(seconds) * 1000:.1f} ms", flush=True)


def _measure(size, crops):
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        embedded = Embedded.shared(Path(folder), Settings())
        with embedded.application as graph:
            rows = _load_synthetic(Path(folder, DATABASE_FILE), size, random)
            with (
                closing(Database.sqlite(Path(folder, DATABASE_FILE))) as sql,
                sql.write() as writing,
            ):
                recount_objects(writing)
            print(f"{size:,} synthetic instances, {crops:,} of them with a random crop vector")
            persons = [row for row in rows[:crops] if row[2] == "person"][:21]
            for relation in ("same", "similar", "left_of"):
                _time(relation, lambda row, r=relation: graph.related(row[0], r), persons)
            _time("an image's instances", lambda row: graph.instances(row[1]), persons)
            _time("companions of person", graph.companions, ["person"] * 7)
            _time("categories", lambda _: graph.categories(), range(7))
            for words in ("two people and a horse", "a person", "three zebras and no people"):
                _time(words, lambda text: graph.search(objects=text), [words] * 7)
            services, space = embedded.services, Space(name=CROPS, model="synthetic")
            services.metadata.set_space(space)
            for start in range(0, crops, 10_000):
                tags = {row[0]: [f"category:{row[2]}"] for row in rows[start : start + 10_000]}
                vectors = unit(random.standard_normal((len(tags), 512), np.float32))
                services.vectors.upsert(space, list(tags), vectors)
                services.vectors.set_tags(space, tags)
            _time("appearance", lambda row: graph.related(row[0]), persons)


def scale(crops="100000"):
    _measure(10_000, 10_000)
    _measure(1_000_000, int(crops))


if __name__ == "__main__":
    {"likeness": likeness, "scale": scale}[sys.argv[1]](*sys.argv[2:])
