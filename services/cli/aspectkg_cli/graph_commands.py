"""Commands that change or look after a graph."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from aspectkg.domain import Verdict
from aspectkg.errors import InvalidInputError
from aspectkg.graph import MAX_PAGE_SIZE, PAGE_SIZE
from aspectkg.settings import load_settings
from aspectkg_cli import wiring
from aspectkg_cli.following import describe, follow, summarise
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    EntityArgument,
    GraphOption,
    JsonOption,
    OffsetOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import count, plain, print_json, print_table, say

app = typer.Typer()


@app.command()
def build(
    sources: Annotated[
        list[str], typer.Argument(help="Saved pages, folders, ZIM files, dumps or records files.")
    ],
    offline: Annotated[bool, typer.Option("--offline", help="Request no content.")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add articles and their images. Running it again finishes or updates the work."""
    if not url and graph.resolve() in (Path(source).resolve() for source in sources):
        raise InvalidInputError(f"{graph} is a source. Give the graph a folder of its own.")
    with connect(graph, url, create=True) as opened:
        follow(
            "Building", lambda on: opened.build(sources, offline=offline, on_progress=on), as_json
        )


@app.command()
def check(
    repair: Annotated[bool, typer.Option("--repair", help="Mend what is found.")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify metadata, vectors and files against each other."""
    with connect(graph, url) as opened:
        follow("Checking", lambda on: opened.check(repair=repair, on_progress=on), as_json)


@app.command()
def reembed(
    image_model: Annotated[
        str, typer.Option(envvar="ASPECTKG_IMAGE_MODEL", help="The model to change over to.")
    ],
    graph: GraphOption = DEFAULT_GRAPH,
    as_json: JsonOption = False,
) -> None:
    """Change the graph's model, embedding the stored images again."""
    with connect(graph, None, settings=load_settings(image_model=image_model)) as opened:
        follow("Embedding", lambda on: opened.reembed(on_progress=on), as_json)


@app.command()
def remove(
    entity: EntityArgument,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete an entity, and the images that only it used."""
    with connect(graph, url) as opened:
        removal = opened.remove(entity)
    if as_json:
        print_json(removal)
    else:
        print(plain(f"Removed {removal.entity.name} and {count(removal.images, 'image')}."))


@app.command()
def review(
    action: Literal["accept", "reject", "undo"],
    image_id: str,
    entity: EntityArgument,
    aspect: Annotated[str | None, typer.Argument(help="The whole entity if left out.")] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept or reject an image for an entity or aspect. This outlives every rebuild."""
    verdicts: dict[str, Verdict] = {"accept": "accepted", "reject": "rejected"}
    with connect(graph, url) as opened:
        decision = opened.review(entity, image_id, verdicts.get(action), aspect)
    if as_json:
        print_json(decision)
    else:
        print(f"The image is now {decision.verdict or 'unreviewed'}.")


@app.command()
def jobs(
    job_id: Annotated[str | None, typer.Argument(help="List this job's items.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.")] = None,
    offset: OffsetOption = 0,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """List builds and checks, or what became of each item of one."""
    with connect(graph, url) as opened:
        if job_id:
            items = opened.job_items(job_id, limit=limit or MAX_PAGE_SIZE, offset=offset)
            if as_json:
                print_json(items)
            else:
                for item in items.items:
                    print(plain(f"{item.status}: {describe(item)}"))
                if items.next_offset:
                    say(f"There are more: add --offset {items.next_offset}.")
            return
        page = opened.jobs(limit=limit or PAGE_SIZE, offset=offset)
    if as_json:
        print_json(page)
    else:
        rows = [
            (j.id, j.request.kind, j.status, f"{j.created_at.astimezone():%F %R}", summarise(j))
            for j in page.jobs
        ]
        print_table(rows, ("ID", "KIND", "STATUS", "STARTED", "RESULT"))


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    graph: GraphOption = DEFAULT_GRAPH,
    as_json: JsonOption = False,
) -> None:
    """Serve the HTTP API on loopback. Other commands on the graph then work through it."""

    def announce(url: str) -> None:
        say(f"Serving {graph} at {url}; the API is described at {url}/docs")
        if as_json:
            print_json({"url": url})

    if not (graph / wiring.DATABASE_FILE).exists():
        say(f"There is no graph at {graph}, so an empty one is made.")
    # uvicorn raises the signal again when it has stopped, and the graph must still be closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    wiring.serve(graph, port, announce)
