"""`aspectkg build`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from aspectkg.entity_lists import PAPER_TYPES, entity_types, listed_entities
from aspectkg.errors import InvalidInputError, checked
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.settings import load_settings
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    UrlOption,
    connect,
    connect_or_scratch,
    panel,
)
from aspectkg_cli.output import count, plain, print_json, say

_DEFAULTS = WebRequest()
_web = panel("The live web")


def build(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            help="Titles, Wikidata ids, URLs, saved pages, folders, ZIMs, dumps, records."
        ),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Request no content.")] = False,
    contact: Annotated[str, _web("Your e-mail address or page (or ASPECTKG_CONTACT).")] = "",
    lists: Annotated[list[Path] | None, _web("A file with an entity a line.", "--list")] = None,
    types: Annotated[
        list[str] | None, _web("A type's name, `all`, or a class id.", "--type")
    ] = None,
    types_file: Annotated[Path | None, _web("Types in place of the paper's 15.")] = None,
    top: Annotated[int, _web("Members of each type, by page views.")] = _DEFAULTS.top,
    language: Annotated[str, _web("The Wikipedia to use.")] = _DEFAULTS.language,
    site: Annotated[str, _web("Another MediaWiki site's URL.")] = "",
    engines: Annotated[
        list[str] | None, _web("commons (the default), openverse, searxng or none.", "--engine")
    ] = None,
    queries_per_aspect: Annotated[
        int, _web("Searches for an aspect.")
    ] = _DEFAULTS.queries_per_aspect,
    results_per_query: Annotated[
        int, _web("Pictures from a search.")
    ] = _DEFAULTS.results_per_query,
    allow_non_free: Annotated[
        bool, _web("Take non-free pictures too.", "--allow-non-free")
    ] = False,
    allow_unknown_licence: Annotated[
        bool, _web("Take searched pictures with no known licence.", "--allow-unknown-licence")
    ] = False,
    safe_search: Annotated[bool, _web("The engines' filter.")] = True,
    refresh: Annotated[bool, _web("Update all that came from the web.", "--refresh")] = False,
    correct: Annotated[bool, _web("Hide or move searched pictures that don't belong.")] = True,
    dry_run: Annotated[bool, _web("Only estimate the requests and time.", "--dry-run")] = False,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    sources = sources or []
    if not url and graph.resolve() in (Path(source).resolve() for source in sources):
        raise InvalidInputError(f"{graph} is a source. Give the graph a folder of its own.")
    web = checked(
        WebRequest,
        entities=[name for file in lists or () for name in listed_entities(file)],
        types=entity_types(types or (["all"] if types_file else []), types_file or PAPER_TYPES),
        top=top,
        contact=contact or load_settings().contact,
        language=language,
        site=site,
        engines=[name for name in engines or _DEFAULTS.engines if name != "none"],
        queries_per_aspect=queries_per_aspect,
        results_per_query=results_per_query,
        allow_non_free=allow_non_free,
        allow_unknown_licence=allow_unknown_licence,
        safe_search=safe_search,
    )
    if dry_run:
        if offline or refresh:
            raise InvalidInputError("--dry-run estimates a first harvest from the web.")
        with connect_or_scratch(graph if graph.exists() else None, url) as opened:
            _show_estimate(opened.estimate(web.naming(sources)), as_json)
        return
    with connect(graph, url, create=not refresh) as opened:
        job = follow(
            "Building",
            lambda on: opened.build(
                sources, web=web, offline=offline, refresh=refresh, correct=correct, on_progress=on
            ),
            as_json,
        )
    lacks_pictures = any((item.kind, item.reason) == ("image", "missing") for item in job.problems)
    if url and lacks_pictures and any(Path(source).is_file() for source in sources):
        say("To send the server the pictures that a file names, give the file's folder.")


def _show_estimate(estimate: Estimate, as_json: bool) -> None:
    if as_json:
        print_json(estimate)
        return
    print(
        f"{count(estimate.entities, 'entity')}: about {count(estimate.api_calls, 'API call')}, "
        f"{estimate.searches:,} searches and {count(estimate.downloads, 'download')}, "
        f"in {count(math.ceil(estimate.seconds / 60), 'minute')}."
    )
    print(plain(estimate.method))
