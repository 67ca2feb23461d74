"""Commands that change or look after a graph."""

from typing import Annotated, Literal

import typer

from aspectkg.domain import Removal, Takedown
from aspectkg.errors import InvalidInputError
from aspectkg.settings import load_settings
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    VERDICTS,
    EntityArgument,
    GraphOption,
    JsonOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import count, print_result


def check(
    repair: Annotated[bool, typer.Option("--repair", help="Mend what is found.")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        follow("Checking", lambda on: opened.check(repair=repair, on_progress=on), as_json)


def reembed(
    image_model: Annotated[
        str | None, typer.Option(help="The model to change over to. A cluster takes its own.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    settings = load_settings(**({"image_model": image_model} if image_model else {}))
    if url and image_model:
        raise InvalidInputError("A server changes over to the model that it was started with.")
    if not url and "image_model" not in settings.model_fields_set:
        raise InvalidInputError("Give --image-model.")
    with connect(graph, url, settings=settings) as opened:
        follow("Embedding", lambda on: opened.reembed(on_progress=on), as_json)


def remove(
    entity: Annotated[str | None, typer.Argument(help="An id, title or alias.")] = None,
    image: Annotated[
        str | None, typer.Option(help="Purge this image, by id, and block it.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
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
    print_result(result, done, as_json)


def review(
    action: Literal["accept", "reject", "move", "undo"],
    image_id: Annotated[str, typer.Argument(help="As `images --json` gives it.")],
    entity: EntityArgument,
    aspect: Annotated[str | None, typer.Argument(help="The whole entity if left out.")] = None,
    to: Annotated[str | None, typer.Option(help="With `move`: the aspect to move it to.")] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        if to and action == "move":
            decision = opened.move(entity, image_id, to, aspect)
        elif to or action == "move":
            raise InvalidInputError("`move` and --to go together.")
        else:
            decision = opened.review(entity, image_id, VERDICTS.get(action), aspect)
    print_result(decision, f"The image is now {decision.verdict or 'unreviewed'}.", as_json)


def index(
    text_model: Annotated[
        str | None, typer.Option(help="Change the graph over to this sentence encoder.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    if url and text_model:
        raise InvalidInputError("A server keeps its own model. Stop it, and give --graph.")
    chosen = load_settings(text_model=text_model) if text_model else None
    with connect(graph, url, settings=chosen) as opened:
        follow("Preparing", lambda on: opened.index(on_progress=on), as_json)
