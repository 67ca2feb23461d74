"""The options that many commands take, and opening the graph that they name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

import aspectkg
from aspectkg.domain import Verdict
from aspectkg.errors import InvalidInputError
from aspectkg.graph import Graph
from aspectkg.settings import Settings
from aspectkg_cli.output import say
from aspectkg_cli.wiring import DATABASE_FILE

DEFAULT_GRAPH = Path("aspectkg-graph")
VERDICTS: dict[str, Verdict] = {"accept": "accepted", "reject": "rejected"}

GraphOption = Annotated[
    Path, typer.Option("--graph", envvar="ASPECTKG_GRAPH", help="The graph's folder.")
]
OptionalGraphOption = Annotated[
    Path | None,
    typer.Option("--graph", envvar="ASPECTKG_GRAPH", help="The graph's folder, if one is used."),
]
UrlOption = Annotated[
    str | None, typer.Option("--url", help="A server to use in place of a folder.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EntityArgument = Annotated[str, typer.Argument(help="An id, title or alias.")]
TypesOption = Annotated[
    list[str] | None, typer.Option("--type", help="Only entities of this type. Repeatable.")
]
LicencesOption = Annotated[
    list[str] | None,
    typer.Option("--licence", "--license", help="Only this licence, such as CC-BY. Repeatable."),
]
OffsetOption = Annotated[int, typer.Option(min=0, help="Skip this many.")]


def panel(title: str) -> Callable[..., Any]:
    """Makes options that `--help` shows together, from their help and then their names."""
    return lambda help, *names, **more: typer.Option(
        *names, help=help, rich_help_panel=title, **more
    )


def connect(
    folder: Path, url: str | None, *, create: bool = False, settings: Settings | None = None
) -> Graph:
    if url is not None and not url.startswith(aspectkg.URL_SCHEMES):
        raise InvalidInputError(
            f"--url must start with {' or '.join(aspectkg.URL_SCHEMES)}, not {url!r}."
        )
    return aspectkg.open_graph(url or folder, create=create, settings=settings)


def names_a_graph(folder: Path | None, url: str | None) -> bool:
    """For commands that need no graph, but use the models of one that is given."""
    exists = bool(url or (folder and (folder / DATABASE_FILE).is_file()))
    if folder and not exists:
        say(f"There is no graph at {folder}, so the models are those of the settings.")
    return exists


@contextmanager
def connect_or_scratch(folder: Path | None, url: str | None) -> Iterator[Graph]:
    with TemporaryDirectory() as scratch:
        target = folder if names_a_graph(folder, url) and folder else Path(scratch)
        with connect(target, url, create=True) as opened:
            yield opened
