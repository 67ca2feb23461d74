"""Exports a blinded sheet on which people judge pictures, for AspectMMKG's tables 3 and 9."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain, islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import BaseModel

from aspectkg.domain import Aspect, Entity
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.formats.spreadsheets import write_csv
from aspectkg.graph import Graph
from aspectkg.names import digest, fold

KEY_FILE = "key.json"
RATERS_FOLDER = "raters"
ID_COLUMN, ANSWER_COLUMN = "row_id", "fits"
DEPTHS = (5, 10, 15, 20)
METHODS = ("CLIP", "AspectKG")

_PICTURE_SIZE = 480
_PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Judging sheet</title>
<style>
body {{ font-family: system-ui, sans-serif; max-width: 40rem; margin: auto; padding: 1rem }}
figure {{ margin: 0; padding: 1rem 0; border-top: 1px solid #ccc }}
img {{ max-width: 100%; margin-top: 0.5rem }}
</style>
<h1>Does the picture fit this aspect of the entity?</h1>
<p>For each picture, write <b>yes</b> or <b>no</b> in the column <b>{ANSWER_COLUMN}</b> of your own
copy of <a href="sheet.csv">sheet.csv</a>. Leave it blank if you can't tell. Work alone, and save
the file as CSV UTF-8.</p>
"""


class Question(NamedTuple):
    entity_id: str
    aspect_id: str
    image_id: str


class Sample(BaseModel):
    """What was drawn of one entity."""

    entity: Entity
    paths: dict[str, list[str]]
    """The headings of each aspect, by its id."""
    links: list[Question]
    rankings: list[dict[str, list[Question]]]
    """For each sampled aspect, each method's pictures, best first."""

    def questions(self) -> set[Question]:
        ranked = (ranking for methods in self.rankings for ranking in methods.values())
        return set(chain(self.links, *ranked))


class Key(BaseModel):
    """All that raters must not see."""

    seed: int
    samples: list[Sample]
    rows: dict[str, Question]
    """By row id, in the sheet's order."""
    left_out: dict[str, str] = {}
    """Why a picture could not be shown, by image id."""


def export_sheet(
    graph: Graph,
    folder: Path | str,
    *,
    entities: int = 20,
    seed: int = 0,
    links: int = 20,
    aspects: int = 1,
) -> Key:
    """Writes `raters/`, to hand out, and `key.json`, to keep, into a new or empty folder.

    `links` and `aspects` are the most to draw of each entity.
    """
    if min(entities, links, aspects) < 1:
        raise InvalidInputError("A sheet needs at least one entity, link and aspect.")
    folder = Path(folder)
    # Even a blank export stays: its key may be the only way to read sheets that were handed out.
    if any(folder.glob("[!.]*")):
        raise InvalidInputError(
            f"{folder} is not empty, and may hold answers or their key. Name a new folder."
        )
    drawn = (_sample(graph, entity, seed, links, aspects) for entity in _spread(graph, seed))
    samples = list(islice((sample for sample in drawn if sample.links), entities))
    if not samples:
        raise InvalidInputError("No aspect in the graph has an image, so there is none to judge.")
    key = Key(seed=seed, samples=samples, rows=_numbered(samples, seed))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".") as staging:
            draft = Path(staging, RATERS_FOLDER)
            key = _write_pictures(graph, key, draft / "pictures")
            _write_rows(key, draft)
            draft.rename(folder / RATERS_FOLDER)
        (folder / KEY_FILE).write_text(key.model_dump_json(), encoding="utf-8")
    except OSError as error:
        raise InvalidInputError(f"{folder} can't be written: {error.strerror}.") from None
    return key


def _spread(graph: Graph, seed: int) -> Iterator[Entity]:
    """Every entity once, taking one of each type in turn."""
    by_type: dict[str, list[Entity]] = defaultdict(list)
    for entity in sorted(graph.iter_entities(), key=lambda it: digest(str(seed), it.id)):
        by_type[fold(entity.types[0]) if entity.types else ""].append(entity)
    groups = (by_type[name] for name in sorted(by_type, key=lambda it: digest(str(seed), it)))
    return filter(None, chain.from_iterable(zip_longest(*groups)))


def _shuffled(questions: Iterable[Question], *seed: str) -> list[Question]:
    """In an order that owes nothing to the order given."""
    return sorted(questions, key=lambda question: digest(*seed, *question))


def _sample(graph: Graph, entity: Entity, seed: int, links: int, aspects: int) -> Sample:
    illustrated = [aspect for aspect in graph.aspects(entity.id).aspects if aspect.image_count]
    paths = {aspect.id: aspect.path for aspect in illustrated}
    linked = {
        Question(entity.id, link.aspect_id, image.id)
        for image in graph.iter_images(entity.id)
        for link in image.links
        if link.aspect_id in paths
    }
    # An aspect with few pictures gives both methods the same ones at every depth, so it comes last.
    top_level = sorted(
        (aspect for aspect in illustrated if len(aspect.path) == 1),
        key=lambda aspect: (aspect.image_count <= min(DEPTHS), digest(str(seed), aspect.id)),
    )
    return Sample(
        entity=entity,
        paths=paths,
        links=_shuffled(linked, "links", str(seed))[:links],
        rankings=[_rankings(graph, entity, aspect) for aspect in top_level[:aspects]],
    )


def _rankings(graph: Graph, entity: Entity, aspect: Aspect) -> dict[str, list[Question]]:
    plain = graph.search(aspect.path[0], entity=entity.id, aspect=aspect.id, limit=max(DEPTHS))
    ours = graph.images(entity.id, aspect.id, limit=max(DEPTHS))
    return {
        method: [Question(entity.id, aspect.id, image.id) for image in page.images]
        for method, page in zip(METHODS, (plain, ours), strict=True)
    }


def _numbered(samples: list[Sample], seed: int) -> dict[str, Question]:
    pooled = chain.from_iterable(sample.questions() for sample in samples)
    questions = _shuffled(pooled, "rows", str(seed))
    # The mark tells exports apart. The letter keeps a spreadsheet from making a number of the id.
    mark = digest(*chain.from_iterable(questions))[:6]
    return {f"r{mark}-{number:04}": question for number, question in enumerate(questions, 1)}


def _write_pictures(graph: Graph, key: Key, folder: Path) -> Key:
    """Returns the key without the rows whose picture can't be shown."""
    folder.mkdir(parents=True)
    rows, left_out = {}, {}
    for row_id, question in key.rows.items():
        try:
            jpeg = graph.thumbnail(question.image_id, _PICTURE_SIZE)
        except (NotFoundError, InvalidInputError) as error:
            left_out[question.image_id] = str(error)
        else:
            (folder / f"{row_id}.jpg").write_bytes(jpeg)
            rows[row_id] = question
    return key.model_copy(update={"rows": rows, "left_out": left_out})


def _write_rows(key: Key, folder: Path) -> None:
    samples = {sample.entity.id: sample for sample in key.samples}
    rows = [
        (row_id, samples[entity].entity.name, " > ".join(samples[entity].paths[aspect]))
        for row_id, (entity, aspect, _) in key.rows.items()
    ]
    header = (ID_COLUMN, "entity", "aspect", ANSWER_COLUMN)
    write_csv(folder / "sheet.csv", header, ((*row, "") for row in rows))
    figures = (
        f"<figure><figcaption><code>{row_id}</code> <b><bdi>{escape(entity)}</bdi></b>: "
        f"<bdi>{escape(aspect)}</bdi></figcaption>"
        f'<img src="pictures/{row_id}.jpg" alt="Picture {row_id}" loading="lazy"></figure>\n'
        for row_id, entity, aspect in rows
    )
    (folder / "index.html").write_text(_PAGE + "".join(figures), encoding="utf-8")
