"""The `aspectkg` command."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command, get_group

from aspectkg.errors import AspectKGError, UnavailableError
from aspectkg_cli.commands import COMMANDS
from aspectkg_cli.output import print_json, say


class _LazyGroup(TyperGroup):
    """Lists the commands from their table, and loads the one that is run."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._modules = {}
        for panel, commands in COMMANDS.items():
            for name, (module, summary) in commands.items():
                self.add_command(TyperCommand(name, help=summary, rich_help_panel=panel))
                self._modules[name] = f"aspectkg_cli.commands.{module}"

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str, Any, list[str]]:
        name, listed, arguments = super().resolve_command(ctx, args)
        assert name and listed
        command = _as_command(getattr(import_module(self._modules[name]), name))
        command.name, command.help = name, listed.help
        return name, command, arguments


def _as_command(written: Any) -> Any:
    if isinstance(written, typer.Typer):
        return get_group(written)
    alone = typer.Typer(add_completion=False)
    alone.command()(written)
    return get_command(alone)


app = typer.Typer(
    cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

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
    # Imports make many objects and little garbage. By default, looking for it among them would take
    # a quarter of a short command's time, half of that while the process ends.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="aspectkg")
    except (AspectKGError, OSError) as error:
        info = (error if isinstance(error, AspectKGError) else UnavailableError(str(error))).info
        say(f"Error: {info.message}")
        if "--json" in sys.argv:
            print_json({"error": info.model_dump()})
        sys.exit(1)
