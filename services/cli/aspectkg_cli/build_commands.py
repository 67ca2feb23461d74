"""`build`, and following, cancelling and retrying jobs."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from aspectkg.entity_lists import PAPER_TYPES, entity_types, listed_entities
from aspectkg.errors import InvalidInputError
from aspectkg.graph import MAX_PAGE_SIZE, PAGE_SIZE, Graph
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.settings import load_settings
from aspectkg_cli.following import describe, follow, summarise
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    OffsetOption,
    UrlOption,
    connect,
    connect_or_scratch,
)
from aspectkg_cli.output import plain, print_json, print_table, say

app = typer.Typer()

_DEFAULTS = WebRequest()


def _web(help: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        *names, help=help, rich_help_panel="The live web"
    )
    return option


@app.command()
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
    """Add articles and their images. Running it again finishes or updates the work."""
    sources = sources or []
    if not url and graph.resolve() in (Path(source).resolve() for source in sources):
        raise InvalidInputError(f"{graph} is a source. Give the graph a folder of its own.")
    asked = {
        "entities": [name for file in lists or () for name in listed_entities(file)],
        "types": entity_types(types or ["all"] * bool(types_file), types_file or PAPER_TYPES),
        "top": top,
        "contact": contact or load_settings().contact,
        "language": language,
        "site": site,
        "engines": [name for name in engines or _DEFAULTS.engines if name != "none"],
        "queries_per_aspect": queries_per_aspect,
        "results_per_query": results_per_query,
        "allow_non_free": allow_non_free,
        "allow_unknown_licence": allow_unknown_licence,
        "safe_search": safe_search,
    }
    try:
        web = WebRequest.model_validate(asked)
    except ValidationError as error:
        raise InvalidInputError.of_fields(error.errors()) from None
    if dry_run:
        if offline or refresh:
            raise InvalidInputError("--dry-run estimates a first harvest from the web.")
        with connect_or_scratch(graph if graph.exists() else None, url) as opened:
            _show_estimate(opened.estimate(web.naming(sources)), as_json)
        return
    with connect(graph, url, create=not refresh) as opened:
        follow(
            "Building",
            lambda on: opened.build(
                sources, web=web, offline=offline, refresh=refresh, correct=correct, on_progress=on
            ),
            as_json,
        )


def _show_estimate(estimate: Estimate, as_json: bool) -> None:
    if as_json:
        print_json(estimate)
        return
    print(
        f"{estimate.entities:,} entities: about {estimate.api_calls:,} API calls, "
        f"{estimate.searches:,} searches and {estimate.downloads:,} downloads, "
        f"in {estimate.seconds / 60:,.0f} minutes."
    )
    print(plain(estimate.method))


@app.command()
def jobs(
    job_id: Annotated[str | None, typer.Argument(help="List this job's items.")] = None,
    wait: Annotated[bool, typer.Option("--follow", help="Show it until it ends.")] = False,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Stop it; what it stored stays.")
    ] = False,
    retry: Annotated[bool, typer.Option("--retry", help="Try only its failures again.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.")] = None,
    offset: OffsetOption = 0,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """List jobs or one's items, or follow, cancel or retry one."""
    if wait + cancel + retry > bool(job_id):
        raise InvalidInputError("Give a job's id, and one of --follow, --cancel and --retry.")
    with connect(graph, url) as opened:
        if not job_id:
            _list_jobs(opened, limit or PAGE_SIZE, offset, as_json)
        elif wait:
            follow("Following", lambda on: opened.follow(job_id, on_progress=on), as_json)
        elif retry:
            follow("Retrying", lambda on: opened.retry(job_id, on_progress=on), as_json)
        elif cancel:
            job = opened.cancel(job_id)
            if as_json:
                print_json(job)
            else:
                print(f"The job is {job.status}.")
        else:
            _list_items(opened, job_id, limit or MAX_PAGE_SIZE, offset, as_json)


def _list_jobs(graph: Graph, limit: int, offset: int, as_json: bool) -> None:
    page = graph.jobs(limit=limit, offset=offset)
    if as_json:
        print_json(page)
        return
    rows = [
        (j.id, j.request.kind, j.status, f"{j.created_at.astimezone():%F %R}", summarise(j))
        for j in page.jobs
    ]
    print_table(rows, ("ID", "KIND", "STATUS", "STARTED", "RESULT"))


def _list_items(graph: Graph, job_id: str, limit: int, offset: int, as_json: bool) -> None:
    page = graph.job_items(job_id, limit=limit, offset=offset)
    if as_json:
        print_json(page)
        return
    for item in page.items:
        print(plain(f"{item.status}: {describe(item)}"))
    if page.next_offset:
        say(f"There are more: add --offset {page.next_offset}.")
