"""Commands that compare images."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from aspectkg.errors import InvalidInputError
from aspectkg.formats import image_pairs
from aspectkg.formats.spreadsheets import Cell, copied
from aspectkg.formats.tables import Row
from aspectkg.graph import Graph
from aspectkg.names import fold
from aspectkg.pictures import read_picture
from aspectkg.settings import load_settings
from aspectkg.similarity import SIMILAR_IMAGES, Measure, SharedConcept
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    OffsetOption,
    OptionalGraphOption,
    UrlOption,
    connect,
    connect_or_scratch,
)
from aspectkg_cli.output import (
    count,
    print_json,
    print_result,
    print_table,
    progress,
    say,
    say_problems,
    shorten,
)
from aspectkg_cli.table_copies import require_no_loss, write_copy

PictureArgument = Annotated[
    Path | None, typer.Argument(exists=True, dir_okay=False, help="A picture.")
]


def similarity(
    first: PictureArgument = None,
    second: PictureArgument = None,
    pairs: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table with image_a and image_b."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The folder of the table's pictures."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the table here, with `score`.")
    ] = None,
    measure: Annotated[Measure, typer.Option(help="How to compare.")] = "concepts",
    fetch_wikidata: Annotated[
        bool, typer.Option("--fetch-wikidata", help="Fetch what the wikidata- measures need.")
    ] = False,
    contact: Annotated[str, typer.Option(help="Your e-mail address or page, for Wikidata.")] = "",
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    of_files, of_table = first or second, pairs or images or out
    is_whole = (first and second and not of_table) or (pairs and out and not of_files)
    if not is_whole and (of_files or of_table or not fetch_wikidata):
        raise typer.BadParameter("Give two pictures, or --pairs and --out.")
    rows = image_pairs.read_pairs(pairs) if pairs else []
    if pairs and out:
        require_no_loss(pairs, rows[0].header, out)
    with connect_or_scratch(graph, url) as opened:
        if fetch_wikidata:
            size = opened.fetch_properties(contact or load_settings().contact)
            say(f"Wikidata has {size.properties:,} properties for {size.classes:,} classes.")
            if as_json and not is_whole:
                print_json(size)
        if first and second:
            files = [read_picture(f, load_settings().max_image_bytes) for f in (first, second)]
            result = opened.similarity(files[0], files[1], measure)
            print_result(result, f"{result.score:.3f}  {_names(result.concepts)}".strip(), as_json)
        elif pairs and out:
            folder = images or next(filter(Path.is_dir, [pairs.parent / "images", pairs.parent]))
            scores, problems = _score(opened, rows, folder, measure)
            _write(pairs, out, rows, scores)
            done = f"{count(len(scores), 'pair')} scored, {count(len(problems), 'problem')}"
            print_result(
                {"out": str(out), "scored": len(scores), "problems": problems},
                f"Done: {done}. Wrote {out}.",
                as_json,
            )


def _score(
    graph: Graph, rows: Sequence[Row], folder: Path, measure: Measure
) -> tuple[dict[int, float], list[dict[str, str]]]:
    """The scores by line, and the problems."""
    named, faults = {}, {}
    for row in rows:
        try:
            named[row.line] = image_pairs.names_of(row)
        except InvalidInputError as error:
            faults[f"line {row.line}"] = str(error)
    pictures = image_pairs.Pictures(folder.joinpath, load_settings().max_image_bytes)
    with progress("Embedding") as show:
        signatures = pictures.vectors(
            named.values(),
            partial(graph.signatures, measure=measure),
            lambda done: show(count(done, "image")),
        )
    problems = [*faults.items(), *pictures.failures.items()]
    say_problems([f"{item}: {message}" for item, message in problems])
    scores = {
        line: round(image_pairs.score(signatures, pair), 6)
        for line, pair in named.items()
        if pictures.failures.keys().isdisjoint(pair)
    }
    if not scores:
        raise InvalidInputError(f"No pair has two pictures that can be read in {folder}.")
    return scores, [{"item": item, "message": message} for item, message in problems]


def _write(source: Path, out: Path, rows: Sequence[Row], scores: dict[int, float]) -> None:
    header = rows[0].header.names
    earlier = "previous_score"
    while earlier in header:
        earlier = f"previous_{earlier}"
    if "score" in map(fold, header):
        say(f"The table's own score column is kept as {earlier}.")

    def cells(row: Row) -> list[Cell]:
        own = copied(row.cells)
        own += [""] * (len(header) - len(own))
        return [*own[: len(header)], scores.get(row.line), *filter(None, own[len(header) :])]

    names = [earlier if fold(name) == "score" else name for name in header]
    write_copy(source, out, [*names, "score"], map(cells, rows))


def _names(concepts: Sequence[SharedConcept]) -> str:
    return ", ".join(concept.name for concept in concepts)


def similar(
    image_id: Annotated[str, typer.Argument(help="The id of a stored image.")],
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = SIMILAR_IMAGES,
    offset: OffsetOption = 0,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        page = opened.similar(image_id, limit=limit, offset=offset)
    if as_json:
        print_json(page)
    else:
        rows = [
            (f"{i.score:.3f}", i.id, shorten(i.caption, 40), _names(i.concepts))
            for i in page.images
        ]
        print_table(rows, ("SCORE", "ID", "CAPTION", "SHARED"))
