"""The formats of `export` that hold the graph itself."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    LicencesOption,
    TypesOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import count, plain, print_json, progress, say

if TYPE_CHECKING:
    from aspectkg.exports import Exported

app = typer.Typer()

FolderOption = Annotated[Path, typer.Option("--out", help="A new or empty folder.")]
EntitiesOption = Annotated[
    list[str] | None, typer.Option("--entity", help="Only this entity. Repeatable.")
]
VectorsOption = Annotated[bool, typer.Option("--vectors", help="With each image's vector.")]
_PROBLEMS_SHOWN = 20


@app.command("parquet", help="Parquet files with the pictures, for Hugging Face `datasets`.")
@app.command("imagefolder", help="Pictures and their rows, for Hugging Face `datasets`.")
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
    from aspectkg.exports import write_imagefolder, write_parquet

    write = write_parquet if context.info_name == "parquet" else write_imagefolder
    _export(write, out, (entities, types, licences), graph, url, as_json, vectors=vectors)


@app.command()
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
    from aspectkg.exports import write_webdataset

    filters = entities, types, licences
    _export(
        write_webdataset, out, filters, graph, url, as_json, vectors=vectors, shard_size=shard_size
    )


@app.command()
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
    from aspectkg.exports import write_folders

    _export(write_folders, out, (entities, types, licences), graph, url, as_json)


@app.command("turtle", help="RDF as Turtle, with instances and attributes.")
@app.command("ntriples", help="RDF as N-Triples, with instances and attributes.")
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
    from aspectkg.exports import write_rdf

    filters = entities, types, licences
    _export(write_rdf, out, filters, graph, url, as_json, syntax=context.info_name, base=base)


@app.command()
def eal(
    out: Annotated[Path, typer.Option(help="F.jsonl. The judgements go to F.qrels.")],
    entities: EntitiesOption = None,
    types: TypesOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Linking examples as eal-dataset-2020 records, with qrels."""
    from aspectkg.exports import write_eal

    _export(write_eal, out, (entities, types, None), graph, url, as_json)


def _export(
    write: Callable[..., "Exported"],
    out: Path,
    filters: tuple[list[str] | None, ...],
    graph: Path,
    url: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    from aspectkg.exports import Selection

    selection = Selection(*(names or () for names in filters))
    given = {name: value for name, value in options.items() if value is not None}
    with connect(graph, url) as opened, progress("Exporting") as show:
        done = write(opened, out, selection, on_progress=lambda d: show(_counts(d)), **given)
    for problem in done.problems[:_PROBLEMS_SHOWN]:
        say(f"Left out {problem.item}: {problem.message}")
    if len(done.problems) > _PROBLEMS_SHOWN:
        say(f"{count(len(done.problems), 'image')} were left out in all; --json lists them.")
    if as_json:
        print_json(done)
    else:
        print(plain(f"Wrote {_counts(done)} to {out}."))


def _counts(done: "Exported") -> str:
    nouns = ("image", "instance", "attribute", "example")
    parts = [count(number, noun) for noun in nouns if (number := getattr(done, f"{noun}s"))]
    entities = f"{done.entities:,} {'entity' if done.entities == 1 else 'entities'}"
    return ", ".join([entities, *parts])
