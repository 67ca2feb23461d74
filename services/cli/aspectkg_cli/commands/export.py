"""`aspectkg export FORMAT`: each format is a subcommand, with options of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from aspectkg import exports
from aspectkg.attributes import Attribute
from aspectkg.errors import InvalidInputError
from aspectkg.formats.spreadsheets import Cell, write_table
from aspectkg.whole import whole_file
from aspectkg_cli.commands.collection import (
    CollectionOption,
    PropertyOption,
    StatusOption,
    as_statuses,
)
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    LicencesOption,
    TypesOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import count, print_result, progress, say, say_problems

export = typer.Typer(no_args_is_help=True)

FolderOption = Annotated[Path, typer.Option("--out", help="A new or empty folder.")]
EntitiesOption = Annotated[
    list[str] | None, typer.Option("--entity", help="Only this entity. Repeatable.")
]
VectorsOption = Annotated[bool, typer.Option("--vectors", help="With each image's vector.")]
_ATTRIBUTE_COLUMNS = "collection id name property value uri status stated confidence evidence"


@export.command("parquet", help="Parquet files with the pictures, for Hugging Face `datasets`.")
@export.command("imagefolder", help="Pictures and their rows, for Hugging Face `datasets`.")
def table(
    context: typer.Context,
    out: FolderOption,
    entities: EntitiesOption = None,
    types: TypesOption = None,
    licences: LicencesOption = None,
    vectors: VectorsOption = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    write = exports.write_parquet if context.info_name == "parquet" else exports.write_imagefolder
    _export(write, out, (entities, types, licences), graph, url, as_json, vectors=vectors)


@export.command()
def webdataset(
    out: FolderOption,
    entities: EntitiesOption = None,
    types: TypesOption = None,
    licences: LicencesOption = None,
    vectors: VectorsOption = False,
    shard_size: Annotated[
        int | None, typer.Option(min=1, help="Samples in a shard.", show_default="1000")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """WebDataset shards."""
    filters = entities, types, licences
    _export(
        exports.write_webdataset,
        out,
        filters,
        graph,
        url,
        as_json,
        vectors=vectors,
        shard_size=shard_size,
    )


@export.command()
def folders(
    out: FolderOption,
    entities: EntitiesOption = None,
    types: TypesOption = None,
    licences: LicencesOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Entity/Aspect/picture folders with their credits, which `build` reads back."""
    _export(exports.write_folders, out, (entities, types, licences), graph, url, as_json)


@export.command("turtle", help="RDF as Turtle, with instances and attributes.")
@export.command("ntriples", help="RDF as N-Triples, with instances and attributes.")
def rdf(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The file to write.")],
    entities: EntitiesOption = None,
    types: TypesOption = None,
    licences: LicencesOption = None,
    base: Annotated[
        str | None, typer.Option(help="What the IRIs start with.", show_default="urn:aspectkg:")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    filters = entities, types, licences
    _export(
        exports.write_rdf, out, filters, graph, url, as_json, syntax=context.info_name, base=base
    )


@export.command()
def eal(
    out: Annotated[Path, typer.Option(help="F.jsonl. The judgements go to F.qrels.")],
    entities: EntitiesOption = None,
    types: TypesOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Linking examples as eal-dataset-2020 records, with qrels."""
    qrels = out.with_suffix(".qrels") if out.name else out
    if qrels.is_file() and not out.exists():
        raise InvalidInputError(f"This would replace {qrels}. Move it, or give --out another name.")
    _export(exports.write_eal, out, (entities, types, None), graph, url, as_json)
    say(f"The judgements are in {qrels}.")


@export.command()
def attributes(
    out: Annotated[Path, typer.Option(help="A .csv, .tsv or .xlsx file.")],
    statuses: StatusOption = None,
    property: PropertyOption = None,
    collection: CollectionOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Records' values by the curator's ids: without --status, the curator's and the accepted."""
    if out.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise InvalidInputError("--out must end in .csv, .tsv or .xlsx.")
    wanted = as_statuses(statuses) or ["curator", "accepted"]
    with connect(graph, url) as opened:
        found = opened.iter_attributes(statuses=wanted, property=property, collection=collection)
        rows = list(map(_row, found))
    with whole_file(out) as draft:
        write_table(draft, _ATTRIBUTE_COLUMNS.split(), rows)
    done = f"Wrote {count(len(rows), 'value')} to {out}."
    print_result({"out": str(out), "values": len(rows)}, done, as_json)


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


def _export(
    write: Callable[..., exports.Exported],
    out: Path,
    filters: tuple[list[str] | None, ...],
    graph: Path,
    url: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    selection = exports.Selection(*(names or () for names in filters))
    given = {name: value for name, value in options.items() if value is not None}
    with connect(graph, url) as opened, progress("Exporting") as show:
        done = write(opened, out, selection, on_progress=lambda d: show(_counts(d)), **given)
    say_problems([f"{problem.item}: {problem.message}" for problem in done.problems])
    print_result(done, f"Wrote {_counts(done)} to {out}.", as_json)


def _counts(done: exports.Exported) -> str:
    nouns = ("image", "instance", "attribute", "example")
    parts = [count(number, noun) for noun in nouns if (number := getattr(done, f"{noun}s"))]
    return ", ".join([count(done.entities, "entity"), *parts])
