"""Commands that read a graph."""

import mimetypes
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from aspectkg.domain import EntityPage, ImagePage, next_offset
from aspectkg.errors import NotFoundError
from aspectkg.graph import SEARCH_SIZE, Graph
from aspectkg.names import fold, format_path
from aspectkg.pictures import read_picture
from aspectkg.settings import load_settings
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    EntityArgument,
    GraphOption,
    JsonOption,
    LicencesOption,
    OffsetOption,
    TypesOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import count, print_json, print_table, say, shorten

AllOrLimit = Annotated[
    int | None, typer.Option(min=1, help="At most this many.", show_default="all")
]
ObjectsOption = Annotated[
    str | None, typer.Option(help='Only images that contain these: "two people and a horse".')
]
OutOption = Annotated[
    Path | None, typer.Option(file_okay=False, help="Also copy the image files to this folder.")
]


def entities(
    query: Annotated[str, typer.Argument(help="Only names that contain this.")] = "",
    types: TypesOption = None,
    limit: AllOrLimit = None,
    offset: OffsetOption = 0,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        total = opened.entities(query, types=types or (), limit=1).total
        limit = limit or total
        found = list(islice(opened.iter_entities(query, types=types or ()), offset, offset + limit))
    if as_json:
        following = next_offset(offset, limit, total)
        print_json(EntityPage(entities=found, total=total, next_offset=following))
    else:
        rows = [(e.id, e.language, e.name) for e in found]
        print_table(rows, ("ID", "LANGUAGE", "NAME"))


def aspects(
    entity: EntityArgument,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        result = opened.aspects(entity)
    if as_json:
        print_json(result)
    else:
        rows = [(a.image_count, "  " * (len(a.path) - 1) + a.path[-1]) for a in result.aspects]
        print_table(rows, ("IMAGES", f"ASPECTS OF {result.entity.name}"))


def images(
    entity: EntityArgument,
    aspect: Annotated[
        str | None, typer.Argument(help="An id, heading, path (A/B) or free text.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Rank by this phrase or sentence.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Never take ASPECT as free text.")] = False,
    duplicates: Annotated[
        bool, typer.Option("--duplicates", help="List near duplicates too.")
    ] = False,
    licences: LicencesOption = None,
    objects: ObjectsOption = None,
    limit: AllOrLimit = None,
    offset: OffsetOption = 0,
    out: OutOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        if aspect and text is None and not exact and _is_free_text(opened, entity, aspect):
            aspect, text = None, aspect
        found = opened.iter_images(
            entity,
            aspect,
            text=text,
            licences=licences or (),
            duplicates=duplicates,
            objects=objects,
        )
        shown = list(islice(found, offset, limit and offset + limit))
        following = offset + len(shown) if next(found, None) else None
        _show_images(opened, ImagePage(images=shown, next_offset=following), out, as_json)


def _is_free_text(graph: Graph, entity: str, aspect: str) -> bool:
    """A path, or a heading with a slip of the finger, is rather a mistake."""
    graph.entity(entity)
    try:
        graph.aspect(entity, aspect)
    except NotFoundError as error:
        headings = (fold(path.rpartition("/")[2]) for path in error.candidates)
        if "/" not in aspect and not get_close_matches(fold(aspect), list(headings), cutoff=0.8):
            say(f"{error} All its images are ranked by those words.")
            return True
    return False


def search(
    text: Annotated[str | None, typer.Argument(help="What the image should show.")] = None,
    image: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Search by this picture.")
    ] = None,
    entity: Annotated[str | None, typer.Option(help="Only this entity.")] = None,
    aspect: Annotated[str | None, typer.Option(help="Only this aspect and those beneath.")] = None,
    types: TypesOption = None,
    licences: LicencesOption = None,
    objects: ObjectsOption = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = SEARCH_SIZE,
    offset: OffsetOption = 0,
    rerank: Annotated[
        bool, typer.Option(help="Order a picture's hits by shared concepts, not plain cosine.")
    ] = True,
    out: OutOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        page = opened.search(
            text,
            image=read_picture(image, load_settings().max_image_bytes) if image else None,
            entity=entity,
            aspect=aspect,
            types=types or (),
            licences=licences or (),
            limit=limit,
            offset=offset,
            rerank=rerank,
            objects=objects,
        )
        _show_images(opened, page, out, as_json)


def stats(
    graph: GraphOption = DEFAULT_GRAPH, url: UrlOption = None, as_json: JsonOption = False
) -> None:
    with connect(graph, url) as opened:
        result = opened.stats()
    if as_json:
        print_json(result)
        return
    rows = []
    for name, value in result.model_dump().items():
        label = name.replace("_", " ")
        if isinstance(value, dict):
            rows += [(f"{label}: {key}", f"{number:,}") for key, number in value.items()]
        else:
            rows.append((label, f"{round(value, 2):,}"))
    print_table(rows)


def _show_images(graph: Graph, page: ImagePage, out: Path | None, as_json: bool) -> None:
    if out:
        out.mkdir(parents=True, exist_ok=True)
        for rank, image in enumerate(page.images, 1):
            suffix = (
                mimetypes.guess_extension(image.media_type) or f".{Path(image.media_type).name}"
            )
            (out / f"{rank:03}-{image.id}{suffix}").write_bytes(graph.image_bytes(image.id))
        say(f"Copied {count(len(page.images), 'image')} to {out}.")
    if as_json:
        print_json(page)
    elif not page.images:
        say("No images.")
    else:
        rows = [
            (
                f"{image.score:.3f}",
                shorten(image.links[0].entity_name, 30),
                shorten(format_path(next(iter(image.aspects), [])) or "-", 40),
                shorten(image.licence, 16),
                shorten(image.caption, 70),
            )
            for image in page.images
        ]
        print_table(rows, ("SCORE", "ENTITY", "ASPECT", "LICENCE", "CAPTION"))
