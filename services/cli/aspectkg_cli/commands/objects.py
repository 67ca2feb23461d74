"""`detect` and `objects`."""

import math
from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer
from pydantic import BaseModel

from aspectkg.detecting import Detection
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.formats import coco
from aspectkg.formats.coco_export import write_instances
from aspectkg.graph import Graph
from aspectkg.objects import RELATED_INSTANCES, Instance, Relation
from aspectkg.whole import whole_file
from aspectkg_cli.following import follow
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
    say,
)
from aspectkg_cli.picture_batches import PictureBatches

_IMAGES_PER_CALL = 16
_COLUMNS = ["ID", "CATEGORY", "CONFIDENCE", "X Y WIDTH HEIGHT"]


def detect(
    folder: Annotated[
        Path | None,
        typer.Argument(exists=True, help="Pictures. If left out, the graph's images are enriched."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The COCO results to write for FOLDER.")
    ] = None,
    imports: Annotated[
        list[Path] | None,
        typer.Option(
            "--import", exists=True, dir_okay=False, help="Store this COCO file's objects."
        ),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Match an import by these files' bytes."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the graph's objects as COCO.")
    ] = None,
    entities: Annotated[
        list[str] | None, typer.Option("--entity", help="Only this one's images. Repeatable.")
    ] = None,
    min_confidence: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="Leave out the less certain.",
            show_default="0.01 for FOLDER, 0.5 for the graph, 0 to import",
        ),
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Do finished and imported images again.")
    ] = False,
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    if sum(map(bool, (folder, imports, export, entities or refresh))) > 1:
        raise InvalidInputError(
            "Give one of FOLDER, --import, --export, or --entity and --refresh."
        )
    if bool(folder) != bool(out):
        raise InvalidInputError(
            "FOLDER and --out go together. --export writes the graph's objects."
        )
    if images and not imports:
        raise InvalidInputError("--images goes with --import.")
    if math.isnan(min_confidence or 0):
        raise InvalidInputError("--min-confidence is not a number.")
    if folder and out:
        least = coco.CONFIDENCE_FOR_AP if min_confidence is None else min_confidence
        with connect_or_scratch(graph, url) as opened:
            _detect_folder(opened, folder, out, least, as_json)
        return
    with connect(graph or DEFAULT_GRAPH, url) as opened:
        if export:
            with whole_file(export) as draft:
                pictures, instances = write_instances(opened, draft)
            print_result(
                {"out": str(export), "images": pictures, "instances": instances},
                f"Wrote {_instances_in(instances, pictures)} to {export}.",
                as_json,
            )
            return
        follow(
            "Importing" if imports else "Detecting",
            lambda on: opened.detect(
                entities or (),
                imports=[*(imports or ()), *filter(None, [images])],
                min_confidence=min_confidence,
                refresh=refresh,
                on_progress=on,
            ),
            as_json,
        )


def _detect_folder(graph: Graph, folder: Path, out: Path, least: float, as_json: bool) -> None:
    started, pictures = monotonic(), PictureBatches.in_folder(folder)

    def found() -> Iterator[tuple[str, list[Detection]]]:
        for names, files in pictures.read("Detecting", _IMAGES_PER_CALL):
            for name, outcome in zip(names, graph.find_objects(files, least), strict=True):
                if isinstance(outcome, ErrorInfo):
                    pictures.failures[name] = outcome
                else:
                    # JSON can't hold a name that is not Unicode.
                    yield name.encode(errors="replace").decode(), outcome.detections

    with whole_file(out) as draft:
        instances = coco.write_results(draft, found())
        images, problems = len(pictures.finish()), pictures.problems
    done = f"{_instances_in(instances, images)}, {count(len(problems), 'problem')}"
    print_result(
        {"out": str(out), "images": images, "instances": instances, "problems": problems},
        f"Done in {monotonic() - started:.1f} s: {done}. Wrote {out}.",
        as_json,
    )


def _instances_in(instances: int, images: int) -> str:
    return f"{count(instances, 'instance')} in {count(images, 'image')}"


def objects(
    image_id: Annotated[str | None, typer.Argument(help="List this image's instances.")] = None,
    instance: Annotated[
        str | None, typer.Option("--like", "--instance", help="Those related to this instance.")
    ] = None,
    relation: Annotated[
        Relation | None, typer.Option(help="With --like.", show_default="appearance")
    ] = None,
    category: Annotated[
        str | None, typer.Option("--with", help="What occurs with this category.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="Of related instances.")] = RELATED_INSTANCES,
    offset: OffsetOption = 0,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    if sum(given is not None for given in (image_id, instance, category)) > 1:
        raise InvalidInputError("Give one of IMAGE_ID, --like and --with.")
    if relation and instance is None:
        raise InvalidInputError("--relation goes with --like.")
    result: BaseModel
    rows: list[tuple[object, ...]]
    with connect(graph, url) as opened:
        if image_id is not None:
            result = found = opened.instances(image_id)
            header, rows = _COLUMNS, list(map(_row, found.instances))
        elif instance is not None:
            result = page = opened.related(
                instance, relation or "appearance", limit=limit, offset=offset
            )
            header = ["SCORE", *_COLUMNS, "IMAGE"]
            rows = [(f"{i.score:.3f}", *_row(i), i.image_id) for i in page.instances]
        elif category is not None:
            result = beside = opened.companions(category)
            header = ["CATEGORY", "IMAGES", "SHARE"]
            rows = [(c.category, c.images, f"{c.share:.0%}") for c in beside.companions]
        else:
            result = listed = opened.categories()
            header = ["CATEGORY", "WORDNET", "WIKIDATA", "INSTANCES", "IMAGES"]
            rows = [tuple(c.model_dump().values()) for c in listed.categories]
    if as_json:
        print_json(result)
    elif rows:
        print_table(rows, header)
    else:
        say("No objects.")


def _row(instance: Instance) -> tuple[object, ...]:
    box = " ".join(f"{value:.0f}" for value in instance.box.model_dump().values())
    return instance.id, instance.category, f"{instance.confidence:.3f}", box
