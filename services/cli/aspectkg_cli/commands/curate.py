"""`correct` and `assign`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectkg.curating import ASPECTS_PER_IMAGE, Assignment
from aspectkg.graph import MAX_PAGE_SIZE
from aspectkg.linking import Failure
from aspectkg.names import format_path
from aspectkg.pictures import picture_files
from aspectkg_cli.following import describe, follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    EntityArgument,
    GraphOption,
    JsonOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import print_json, print_table, say
from aspectkg_cli.picture_batches import PictureBatches


def correct(
    entities: Annotated[list[str] | None, typer.Argument(help="All if left out.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put everything back.")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        job = follow(
            "Correcting",
            lambda on: opened.correct(entities or (), dry_run=dry_run, undo=undo, on_progress=on),
            as_json,
        )
        for item in opened.job_items(job.id, limit=MAX_PAGE_SIZE).items:
            if item.kind == "link":
                say(f"{'would be ' * dry_run}{item.status}: {describe(item)}")


def assign(
    entity: EntityArgument,
    files: Annotated[list[Path], typer.Argument(help="Pictures, or folders of them.")],
    types: Annotated[
        list[str] | None,
        typer.Option("--type", help="For an entity with no aspects: whose aspects to propose."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="Aspects for each.")] = ASPECTS_PER_IMAGE,
    best_guess: Annotated[bool, typer.Option("--best-guess", help="Never answer none.")] = False,
    save: Annotated[bool, typer.Option("--save", help="Link each to its best aspect.")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    paths = [str(path) for _, path in picture_files(files)]
    pictures = PictureBatches({path: Path(path) for path in paths})
    assigned: dict[str, Assignment] = {}
    with connect(graph, url) as opened:
        for names, images in pictures.read("Assigning"):
            found = opened.assign(
                entity, images, types=types or (), limit=limit, best_guess=best_guess
            )
            for name, result in zip(names, found, strict=True):
                if isinstance(result, Failure):
                    pictures.failures[name] = result.error
                else:
                    assigned[name] = result
        good = pictures.finish()
        if save:
            job = opened.save_assigned(entity, good, types=types or (), best_guess=best_guess)
            left_out = job.counts.withheld + job.counts.problem
            say(f"Saved {len(good) - left_out:,} of {len(paths):,}; job {job.id} lists the rest.")
    if as_json:
        results = assigned | {name: Failure(error=e) for name, e in pictures.failures.items()}
        shown = [{"file": path, "aspects": []} | results[path].model_dump() for path in paths]
        print_json({"results": shown})
    else:
        print_table([(path, _best(assigned[path])) for path in good], ("FILE", "ASPECTS"))


def _best(result: Assignment) -> str:
    return ", ".join(f"{format_path(a.path)} {a.score:.2f}" for a in result.aspects) or "none"
