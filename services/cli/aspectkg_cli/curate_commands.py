"""`correct` and `assign`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from aspectkg.batching import image_batches
from aspectkg.curating import ASPECTS_PER_IMAGE, Assignment
from aspectkg.errors import InvalidInputError
from aspectkg.graph import MAX_PAGE_SIZE
from aspectkg.linking import Failure
from aspectkg.names import format_path
from aspectkg.pictures import picture_files, read_picture
from aspectkg.settings import load_settings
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

app = typer.Typer()


@app.command()
def correct(
    entities: Annotated[list[str] | None, typer.Argument(help="All if left out.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put everything back.")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Hide or move the searched images that don't belong where they are."""
    with connect(graph, url) as opened:
        job = follow(
            "Correcting",
            lambda on: opened.correct(entities or (), dry_run=dry_run, undo=undo, on_progress=on),
            as_json,
        )
        for item in opened.job_items(job.id, limit=MAX_PAGE_SIZE).items:
            if item.kind == "link":
                say(f"{'would be ' * dry_run}{item.status}: {describe(item)}")


@app.command()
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
    """Say which aspects of an entity new pictures show."""
    paths = [str(path) for _, path in picture_files(files)]
    results: dict[str, Assignment | Failure] = {}
    most_bytes = load_settings().max_image_bytes

    def read() -> Iterator[tuple[str, bytes]]:
        for path in paths:
            try:
                yield path, read_picture(Path(path), most_bytes)
            except InvalidInputError as error:
                results[path] = Failure(error=error.info)

    with connect(graph, url) as opened:
        for batch in image_batches(read()):
            names, images = zip(*batch, strict=True)
            found = opened.assign(
                entity, images, types=types or (), limit=limit, best_guess=best_guess
            )
            results.update(zip(names, found, strict=True))
        good = [path for path in paths if isinstance(results[path], Assignment)]
        for path in paths:
            if isinstance(failure := results[path], Failure):
                say(f"problem: {path}: {failure.error.message}")
        if not good:
            raise InvalidInputError("None of these is a picture that can be read.")
        if save:
            job = opened.save_assigned(entity, good, types=types or (), best_guess=best_guess)
            left_out = job.counts.withheld + job.counts.problem
            say(f"Saved {len(good) - left_out:,} of {len(paths):,}; job {job.id} lists the rest.")
    if as_json:
        shown = [{"file": path, "aspects": []} | results[path].model_dump() for path in paths]
        print_json({"results": shown})
        return
    print_table([(path, _best(results[path])) for path in good], ("FILE", "ASPECTS"))


def _best(result: Assignment | Failure) -> str:
    aspects = result.aspects if isinstance(result, Assignment) else []
    return ", ".join(f"{format_path(a.path)} {a.score:.2f}" for a in aspects) or "none"
