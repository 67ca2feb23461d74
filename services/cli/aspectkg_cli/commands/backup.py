"""Commands that copy a whole graph."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aspectkg import context
from aspectkg.errors import InvalidInputError, needs_extra
from aspectkg.settings import load_settings
from aspectkg_cli.following import describe
from aspectkg_cli.options import DEFAULT_GRAPH, GraphOption, JsonOption
from aspectkg_cli.output import count, print_result, progress, say, say_problems

if TYPE_CHECKING:
    from aspectkg_cli.backups import Place


ClusterOption = Annotated[
    bool, typer.Option("--cluster", help="The cluster that the settings name, not a folder.")
]


def backup(
    invocation: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    graph: GraphOption = DEFAULT_GRAPH,
    cluster: ClusterOption = False,
    as_json: JsonOption = False,
) -> None:
    with needs_extra():
        from aspectkg_cli import backups

    _refuse_both(invocation, cluster)
    settings = load_settings()
    source = backups.cluster(settings) if cluster else backups.embedded(_full(graph), settings)
    _copy(source, backups.new_folder(_full(folder)), as_json)


def restore(
    invocation: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A backup, or any embedded graph.")],
    graph: GraphOption = DEFAULT_GRAPH,
    cluster: ClusterOption = False,
    as_json: JsonOption = False,
) -> None:
    with needs_extra():
        from aspectkg_cli import backups

    _refuse_both(invocation, cluster)
    if cluster:
        target = backups.into_cluster(backups.cluster(load_settings()))
    else:
        target = backups.new_folder(_full(graph))
    _copy(backups.untouched(_full(folder)), target, as_json)


def _full(folder: Path) -> Path:
    return folder.expanduser().absolute()


def _refuse_both(invocation: typer.Context, cluster: bool) -> None:
    """`--cluster` wins over ASPECTKG_GRAPH, but not over a typed `--graph`."""
    origin = invocation.get_parameter_source("graph")
    if cluster and origin and origin.name == "COMMANDLINE":
        raise InvalidInputError("Give either --graph or --cluster.")


def _copy(
    source: AbstractContextManager["Place"], target: AbstractContextManager["Place"], as_json: bool
) -> None:
    from aspectkg_cli.backups import copy_graph

    with needs_extra(), context.handling(bulk=True), progress("Copying") as show:
        copied = copy_graph(source, target, lambda so_far: show(count(so_far.images, "image")))
    say_problems([describe(item) for item in copied.problems])
    done = f"Copied {count(copied.entities, 'entity')} and {count(copied.images, 'image')}."
    print_result(copied, done, as_json)
    if copied.vanished:
        say(f"Left out {count(copied.vanished, 'image')} that the source deleted meanwhile.")
    if copied.problems:
        say(
            f"The copy has {count(len(copied.problems), 'problem')}: run `aspectkg check --repair`."
        )
        raise typer.Exit(1)
