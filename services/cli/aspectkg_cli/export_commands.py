"""`export FORMAT`: each format is a subcommand, with options of its own."""

from pathlib import Path
from typing import Annotated

import typer

from aspectkg.attributes import Attribute
from aspectkg.errors import InvalidInputError
from aspectkg.formats.spreadsheets import Cell, write_table
from aspectkg_cli import dataset_commands
from aspectkg_cli.collection_commands import (
    CollectionOption,
    PropertyOption,
    StatusOption,
    as_statuses,
)
from aspectkg_cli.options import DEFAULT_GRAPH, GraphOption, JsonOption, UrlOption, connect
from aspectkg_cli.output import count, plain, print_json, whole_file

formats = typer.Typer(no_args_is_help=True, help="Write what the graph holds to a file.")
formats.add_typer(dataset_commands.app)
app = typer.Typer()
app.add_typer(formats, name="export")

_COLUMNS = "collection id name property value uri status stated confidence evidence"


@formats.command()
def attributes(
    out: Annotated[Path, typer.Option(help="A .csv or .xlsx file.")],
    statuses: StatusOption = None,
    property: PropertyOption = None,
    collection: CollectionOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Records' values by the curator's ids: without --status, the curator's and the accepted."""
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise InvalidInputError("--out must end in .csv or .xlsx.")
    wanted = as_statuses(statuses) or ["curator", "accepted"]
    with connect(graph, url) as opened:
        found = opened.iter_attributes(statuses=wanted, property=property, collection=collection)
        rows = list(map(_row, found))
    with whole_file(out) as draft:
        write_table(draft, _COLUMNS.split(), rows)
    if as_json:
        print_json({"out": str(out), "values": len(rows)})
    else:
        print(plain(f"Wrote {count(len(rows), 'value')} to {out}."))


def _row(found: Attribute) -> list[Cell]:
    return [
        found.collection,
        found.record_id,
        found.entity_name,
        found.property,
        found.value,
        found.uri,
        found.status,
        found.stated,
        found.confidence and round(found.confidence, 3),
        "; ".join(map(str, found.evidence)),
    ]
