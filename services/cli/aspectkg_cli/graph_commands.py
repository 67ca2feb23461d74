"""Commands that change or look after a graph."""

import signal
import sys
from typing import Annotated, Literal

import typer

from aspectkg.domain import Removal, Takedown, Verdict
from aspectkg.errors import InvalidInputError
from aspectkg.settings import load_settings
from aspectkg_cli import wiring
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    EntityArgument,
    GraphOption,
    JsonOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import count, plain, print_json, say

app = typer.Typer()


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
        str | None, typer.Option(help="The model to change over to. A cluster takes its own.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change the graph's model, embedding the stored images again."""
    settings = load_settings(**({"image_model": image_model} if image_model else {}))
    if url and image_model:
        raise InvalidInputError("A server changes over to the model that it was started with.")
    if not url and "image_model" not in settings.model_fields_set:
        raise InvalidInputError("Give --image-model.")
    with connect(graph, url, settings=settings) as opened:
        follow("Embedding", lambda on: opened.reembed(on_progress=on), as_json)


@app.command()
def remove(
    entity: Annotated[str | None, typer.Argument(help="An id, title or alias.")] = None,
    image: Annotated[
        str | None, typer.Option(help="Purge this image, by id, and block it.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete an entity and the images that only it used, or take one image down."""
    result: Removal | Takedown
    with connect(graph, url) as opened:
        if entity and not image:
            result = opened.remove(entity)
            done = f"Removed {result.entity.name} and {count(result.images, 'image')}."
        elif image and not entity:
            result = opened.remove_image(image)
            done = "The image is purged, and no build will bring it back."
        else:
            raise InvalidInputError("Give either an entity or --image.")
    if as_json:
        print_json(result)
    else:
        print(plain(done))


@app.command()
def review(
    action: Literal["accept", "reject", "move", "undo"],
    image_id: str,
    entity: EntityArgument,
    aspect: Annotated[str | None, typer.Argument(help="The whole entity if left out.")] = None,
    to: Annotated[str | None, typer.Option(help="With `move`: the aspect to move it to.")] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept, reject or move an image of an entity or aspect. This outlives every rebuild."""
    verdicts: dict[str, Verdict] = {"accept": "accepted", "reject": "rejected"}
    with connect(graph, url) as opened:
        if to and action == "move":
            decision = opened.move(entity, image_id, to, aspect)
        elif to or action == "move":
            raise InvalidInputError("`move` and --to go together.")
        else:
            decision = opened.review(entity, image_id, verdicts.get(action), aspect)
    if as_json:
        print_json(decision)
    else:
        print(f"The image is now {decision.verdict or 'unreviewed'}.")


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs API keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    grpc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also serve gRPC, on this port.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    as_json: JsonOption = False,
) -> None:
    """Serve the HTTP API. Other commands on the graph then work through it."""

    def announce(url: str, grpc_port: int | None) -> None:
        say(f"Serving {graph} at {url}, where its page is; the API is described at {url}/docs")
        if grpc_port:
            say(f"gRPC is on port {grpc_port}.")
        if as_json:
            print_json({"url": url, "grpc_port": grpc_port})

    if not (graph / wiring.DATABASE_FILE).exists():
        say(f"There is no graph at {graph}, so an empty one is made.")
    # uvicorn raises the signal again when it has stopped, and the graph must still be closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    wiring.serve(graph, host, port, grpc_port, announce)
