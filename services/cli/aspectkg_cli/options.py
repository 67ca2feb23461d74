"""The options that every command takes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import aspectkg
from aspectkg.errors import InvalidInputError

if TYPE_CHECKING:
    from aspectkg.graph import Graph

DEFAULT_GRAPH = Path("aspectkg-graph")

GraphOption = Annotated[
    Path, typer.Option("--graph", envvar="ASPECTKG_GRAPH", help="The graph's folder.")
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


def connect(folder: Path, url: str | None, *, create: bool = False) -> "Graph":
    if url is not None and not url.startswith(("http://", "https://")):
        raise InvalidInputError(f"--url must start with http:// or https://, not {url!r}.")
    return aspectkg.open_graph(url or folder, create=create)
