"""Commands that link text to aspects."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from aspectkg.domain import Image
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.linking import (
    ASPECTS_PER_ANSWER,
    IMAGES_PER_ASPECT,
    AnnotateRequest,
    Depth,
    LinkRequest,
)
from aspectkg.names import format_path
from aspectkg.settings import load_settings
from aspectkg_cli.batch_files import answer_file, write_run
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    OptionalGraphOption,
    UrlOption,
    connect,
    connect_or_scratch,
)
from aspectkg_cli.output import plain, print_json, say, shorten

_SHOWN_ASPECTS = 3

DepthOption = Annotated[Depth, typer.Option(help="Top-level aspects, or the deepest that fits.")]
ImagesOption = Annotated[int, typer.Option(min=0, help="Pictures for each aspect.")]
BatchOption = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="Answer a JSONL file of requests, as JSONL."),
]
FileOption = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, allow_dash=True, help="Read the text from here."),
]


def _text(text: str | None, file: Path | None) -> str:
    if text is not None and file is None:
        return text
    if file is None or text is not None:
        raise InvalidInputError("Give either a text or --file.")
    limit = load_settings().max_text_chars
    try:
        # Line ends stay as they are, so that offsets count the file's own characters.
        source = sys.stdin.fileno() if file.name == "-" else file
        with open(source, encoding="utf-8-sig", newline="") as opened:  # noqa: PTH123
            read = opened.read(limit + 1)
    except UnicodeDecodeError:
        raise InvalidInputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if len(read) > limit:
        raise TooLargeError(f"{file} has more than {limit:,} characters (ASPECTKG_MAX_TEXT_CHARS).")
    return read


def link(
    entity: Annotated[str | None, typer.Argument(help="An id, title or alias.")] = None,
    text: Annotated[str | None, typer.Argument(help="A sentence, or more.")] = None,
    mention: Annotated[
        str | None, typer.Option(help="The words of the text that refer to the entity.")
    ] = None,
    file: FileOption = None,
    depth: DepthOption = "top",
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many aspects.")] = None,
    images: ImagesOption = IMAGES_PER_ASPECT,
    best_guess: Annotated[
        bool, typer.Option("--best-guess", help="Rank the aspects even if none fits.")
    ] = False,
    batch: BatchOption = None,
    dataset: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Rank these eal-dataset-2020 records."),
    ] = None,
    run: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The TREC run to write for --dataset.")
    ] = None,
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    if [bool(entity), bool(batch), bool(dataset)].count(True) != 1 or bool(dataset) != bool(run):
        raise InvalidInputError("Give ENTITY and TEXT, or --batch, or --dataset with --run.")
    if dataset and run:
        with connect_or_scratch(graph, url) as opened:
            write_run(opened, dataset, run, as_json)
        return
    options = {
        "depth": depth,
        "limit": limit or (ASPECTS_PER_ANSWER if as_json or batch else _SHOWN_ASPECTS),
        "images": images,
        "best_guess": best_guess,
    }
    with connect(graph or DEFAULT_GRAPH, url) as opened:
        if batch:
            answer_file(batch, LinkRequest, options, opened.link_many)
            return
        given = {"entity": entity, "text": _text(text, file), "mention": mention}
        result = opened.link(**LinkRequest.model_validate(options | given).model_dump())
    if as_json:
        print_json(result)
        return
    if result.no_aspect:
        print(plain(f"The text fits no aspect of {result.entity_name}."))
    for rank, aspect in enumerate(result.aspects):
        print(plain(f"{aspect.probability:.2f}  {format_path(aspect.path)}"))
        if rank == 0:
            print(plain(f"      because: {shorten(aspect.evidence.passage, 160)}"))
            _print_images(aspect.images)


def annotate(
    text: Annotated[str | None, typer.Argument(help="The text.")] = None,
    file: FileOption = None,
    depth: DepthOption = "top",
    images: ImagesOption = IMAGES_PER_ASPECT,
    batch: BatchOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        if batch:
            options = {"depth": depth, "images": images}
            answer_file(batch, AnnotateRequest, options, opened.annotate_many)
            return
        result = opened.annotate(_text(text, file), depth=depth, images=images)
    if as_json:
        print_json(result)
        return
    if not result.mentions:
        say("The text mentions none of the graph's entities.")
    for mention in result.mentions:
        aspect = mention.aspect
        meant = f"{format_path(aspect.path)} ({aspect.probability:.2f})" if aspect else "no aspect"
        place = f"{mention.start}-{mention.end}"
        print(plain(f"{place}  {mention.text} -> {mention.entity_name}: {meant}"))
        _print_images(mention.images)


def _print_images(images: list[Image]) -> None:
    for image in images:
        shown = shorten(image.caption, 100) or image.source_url or image.id
        print(plain(f"      picture: {shown} ({image.licence})"))
