"""`aspectkg jobs`: listing, following, cancelling and retrying."""

from typing import Annotated

import typer

from aspectkg.errors import InvalidInputError
from aspectkg.graph import MAX_PAGE_SIZE, PAGE_SIZE, Graph
from aspectkg.jobs import Job
from aspectkg_cli.following import describe, follow, summarise
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    OffsetOption,
    UrlOption,
    connect,
)
from aspectkg_cli.output import plain, print_json, print_result, print_table, say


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
            print_result(job, f"The job is {job.status}.", as_json)
        else:
            _list_items(opened, job_id, limit or MAX_PAGE_SIZE, offset, as_json)


def _list_jobs(graph: Graph, limit: int, offset: int, as_json: bool) -> None:
    page = graph.jobs(limit=limit, offset=offset)
    if as_json:
        print_json(page)
        return
    rows = [
        (j.id, j.request.kind, j.status, f"{j.created_at.astimezone():%F %R}", _result(j))
        for j in page.jobs
    ]
    print_table(rows, ("ID", "KIND", "STATUS", "STARTED", "RESULT"))


def _result(job: Job) -> str:
    return summarise(job) + (f". {job.error.message}" if job.error else "")


def _list_items(graph: Graph, job_id: str, limit: int, offset: int, as_json: bool) -> None:
    page = graph.job_items(job_id, limit=limit, offset=offset)
    if as_json:
        print_json(page)
        return
    for item in page.items:
        print(plain(f"{item.status}: {describe(item)}"))
    if page.next_offset:
        say(f"There are more: add --offset {page.next_offset}.")
