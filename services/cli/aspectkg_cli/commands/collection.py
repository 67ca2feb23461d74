"""Commands for a collection's records and their values."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from aspectkg.attributes import ATTRIBUTES_PER_PAGE, Attribute, AttributeStatus
from aspectkg.mappings import read_mapping
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    VERDICTS,
    EntityArgument,
    GraphOption,
    JsonOption,
    OffsetOption,
    UrlOption,
    connect,
    panel,
)
from aspectkg_cli.output import (
    print_json,
    print_result,
    print_table,
    say,
    shorten,
)

_field = panel("In place of the mapping's keys")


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


def load(
    sources: Annotated[list[Path], typer.Argument(help="CSV, Excel, JSON, JSONL, or folders.")],
    mapping: Annotated[Path | None, typer.Option(help="A TOML file that names the fields.")] = None,
    thesaurus: Annotated[Path | None, typer.Option(help="SKOS to match the values to.")] = None,
    collection: Annotated[str | None, _field("The collection's name.", "--collection")] = None,
    id_field: Annotated[str | None, _field("The field with a record's id.", "--id")] = None,
    name: Annotated[list[str] | None, _field("The field with its name.", "--name")] = None,
    descriptions: Annotated[
        list[str] | None, _field("A field with text. Repeatable.", "--description")
    ] = None,
    images: Annotated[
        list[str] | None, _field("A field with pictures' paths. Repeatable.", "--image")
    ] = None,
    properties: Annotated[
        list[str] | None, _field("FIELD, or PROPERTY=FIELD. Repeatable.", "--property")
    ] = None,
    language: Annotated[str | None, _field("Of the records.", "--language")] = None,
    sheet: Annotated[str | None, _field("Of a workbook.", "--sheet")] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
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


def decide(
    action: Literal["accept", "reject", "undo"],
    entity: EntityArgument,
    property: Annotated[str, typer.Argument(help="Such as material.")],
    value: Annotated[str, typer.Argument(help="The predicted value, or its URI.")],
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    with connect(graph, url) as opened:
        found = opened.review_attribute(entity, property, value, VERDICTS.get(action))
    done = f"{found.entity_id}: {found.property} {found.value!r} is {found.status}."
    print_result(found, done, as_json)
