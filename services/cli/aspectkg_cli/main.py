"""The `aspectkg` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from aspectkg.errors import AspectKGError, UnavailableError
from aspectkg_cli import (
    backup_commands,
    build_commands,
    classify_commands,
    collection_commands,
    curate_commands,
    embed_command,
    export_commands,
    fetch_command,
    graph_commands,
    key_commands,
    link_commands,
    model_commands,
    object_commands,
    query_commands,
    run_command,
    similarity_commands,
)
from aspectkg_cli.output import print_json, say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (
    build_commands,
    graph_commands,
    backup_commands,
    query_commands,
    link_commands,
    curate_commands,
    object_commands,
    similarity_commands,
    collection_commands,
    classify_commands,
    export_commands,
    model_commands,
    embed_command,
    key_commands,
    fetch_command,
    run_command,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"aspectkg {version('aspectkg')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A knowledge graph of entities, their aspects, and the pictures of each."""


def main() -> None:
    try:
        app(prog_name="aspectkg")
    except (AspectKGError, OSError) as error:
        info = (error if isinstance(error, AspectKGError) else UnavailableError(str(error))).info
        say(f"Error: {info.message}")
        if "--json" in sys.argv:
            print_json({"error": info.model_dump()})
        sys.exit(1)
