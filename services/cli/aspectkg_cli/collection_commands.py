"""`load`, `attributes` and `decide`, and the part of `classify` that fills the graph."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from aspectkg.attributes import ATTRIBUTES_PER_PAGE, Attribute, AttributeStatus
from aspectkg.classifying import Scheme
from aspectkg.domain import Verdict
from aspectkg.errors import InvalidInputError
from aspectkg.graph import Graph
from aspectkg.mappings import read_mapping
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    EntityArgument,
    GraphOption,
    JsonOption,
    OffsetOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import plain, print_json, print_table, say, shorten

app = typer.Typer()


class Status(StrEnum):
    """typer repeats an option's choices only if they are an enumeration."""

    CURATOR = "curator"
    PREDICTED = "predicted"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


StatusOption = Annotated[
    list[Status] | None, typer.Option("--status", help="Only values of this status. Repeatable.")
]
PropertyOption = Annotated[str | None, typer.Option("--property", help="Only this property.")]
CollectionOption = Annotated[str | None, typer.Option("--collection", help="Only this collection.")]


def as_statuses(chosen: list[Status] | None) -> list[AttributeStatus]:
    return [status.value for status in chosen or ()]


def _field(name: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        name, help=help, rich_help_panel="In place of the mapping's keys"
    )
    return option


@app.command()
def load(
    sources: Annotated[list[Path], typer.Argument(help="CSV, Excel, JSON, JSONL, or folders.")],
    mapping: Annotated[Path | None, typer.Option(help="A TOML file that names the fields.")] = None,
    thesaurus: Annotated[Path | None, typer.Option(help="SKOS to match the values to.")] = None,
    collection: Annotated[str | None, _field("--collection", "The collection's name.")] = None,
    id_field: Annotated[str | None, _field("--id", "The field with a record's id.")] = None,
    name: Annotated[list[str] | None, _field("--name", "The field with its name.")] = None,
    descriptions: Annotated[list[str] | None, _field("--description", "Repeatable.")] = None,
    images: Annotated[list[str] | None, _field("--image", "Repeatable.")] = None,
    properties: Annotated[
        list[str] | None, _field("--property", "FIELD, or PROPERTY=FIELD. Repeatable.")
    ] = None,
    language: Annotated[str | None, _field("--language", "Of the records.")] = None,
    sheet: Annotated[str | None, _field("--sheet", "Of a workbook.")] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add or update a collection's records, with their photographs and values."""
    fields: dict[str, list[str]] = {}
    for pair in properties or ():
        property, _, field = pair.partition("=")
        fields.setdefault(property, []).append(field or property)
    given = {
        "collection": collection,
        "id": id_field,
        "name": name,
        "descriptions": descriptions,
        "images": images,
        "properties": fields,
        "language": language,
        "sheet": sheet,
    }
    chosen = read_mapping(mapping, {key: value for key, value in given.items() if value})
    with connect(graph, url, create=True) as opened:
        follow(
            "Loading",
            lambda on: opened.load(sources, chosen, thesaurus=thesaurus, on_progress=on),
            as_json,
        )


def fill_graph(
    graph: Graph, property: str | None, scheme: Scheme, collection: str | None, as_json: bool
) -> None:
    """`classify` without a file."""
    if not property:
        raise InvalidInputError("Give a file to classify, or --property to fill in the graph.")
    job = follow(
        "Classifying",
        lambda on: graph.fill(property, scheme, collection=collection, on_progress=on),
        as_json,
    )
    if job.counts.predicted:
        say("`aspectkg attributes --status predicted` lists them.")


@app.command()
def attributes(
    entity: Annotated[str | None, typer.Argument(help="Every record if left out.")] = None,
    statuses: StatusOption = None,
    property: PropertyOption = None,
    collection: CollectionOption = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = ATTRIBUTES_PER_PAGE,
    offset: OffsetOption = 0,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """List records' values: the curator's, and the predictions with their evidence."""
    with connect(graph, url) as opened:
        page = opened.attributes(
            entity,
            statuses=as_statuses(statuses),
            property=property,
            collection=collection,
            limit=limit,
            offset=offset,
        )
    if as_json:
        print_json(page)
        return
    header = ("ENTITY", "PROPERTY", "VALUE", "STATUS", "CONFIDENCE", "EVIDENCE")
    print_table(map(_line, page.attributes), header)
    if page.next_offset:
        say(f"{page.total:,} in all. --offset {page.next_offset} lists the next.")


def _line(found: Attribute) -> tuple[str, ...]:
    confidence = "" if found.confidence is None else f"{found.confidence:.2f}"
    evidence = shorten("; ".join(map(str, found.evidence)), 100)
    return found.entity_id, found.property, found.value, found.status, confidence, evidence


@app.command()
def decide(
    action: Literal["accept", "reject", "undo"],
    entity: EntityArgument,
    property: str,
    value: Annotated[str, typer.Argument(help="The predicted value, or its URI.")],
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept or reject a predicted value. This outlives loading and classifying again."""
    verdicts: dict[str, Verdict] = {"accept": "accepted", "reject": "rejected"}
    with connect(graph, url) as opened:
        found = opened.review_attribute(entity, property, value, verdicts.get(action))
    if as_json:
        print_json(found)
    else:
        print(plain(f"{found.entity_id}: {found.property} {found.value!r} is {found.status}."))
