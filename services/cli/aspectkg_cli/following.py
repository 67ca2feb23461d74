"""Showing a job: its progress, its problems, its report and its summary."""

from collections.abc import Callable

import typer

from aspectkg.job_api import OnProgress
from aspectkg.jobs import Job, JobItem, Report
from aspectkg_cli.output import SHOWN_PROBLEMS, count, plain, print_json, print_table, progress, say


def follow(label: str, run: Callable[[OnProgress], Job], as_json: bool) -> Job:
    with progress(label) as show:
        job = run(lambda job: show(summarise(job)))
    for item in job.problems[:SHOWN_PROBLEMS]:
        say(f"{item.status}: {describe(item)}")
    if (hidden := job.counts.problem + job.counts.repaired - SHOWN_PROBLEMS) > 0:
        say(f"... and {hidden:,} more: `aspectkg jobs {job.id}` lists them all.")
    if any(item.reason == "failed" for item in job.problems):
        say(f"`aspectkg jobs {job.id} --retry` tries the failed requests again.")
    seconds = ((job.finished_at or job.created_at) - job.created_at).total_seconds()
    summary = f"{job.status.capitalize()} in {seconds:.1f} s: {summarise(job)}."
    if as_json:
        say(summary)
        print_json(job)
    else:
        if job.report:
            print_report(job.report)
        print(summary)
    if not job.ok:
        raise typer.Exit(1)
    return job


def describe(item: JobItem) -> str:
    return f"{item.item}: {item.message}".strip(": ")


def summarise(job: Job) -> str:
    counts = job.counts
    outcomes = counts.model_dump(include={"added", "updated", "unchanged", "older", "duplicate"})
    parts = []
    if job.request.kind == "build":
        detail = ", ".join(f"{number:,} {name}" for name, number in outcomes.items() if number)
        noun = "record" if job.request.mapping else "article"
        parts.append(count(sum(outcomes.values()), noun) + (f" ({detail})" if detail else ""))
    if job.request.kind == "check":
        parts.append(f"{count(counts.checked, 'image')} checked")
    elif job.request.kind == "index":
        parts.append(f"{counts.prepared:,} prepared")
    elif job.request.kind == "detect":
        parts.append(f"{count(counts.instances, 'instance')} in {count(counts.examined, 'image')}")
    elif job.request.kind == "fill":
        parts.append(
            f"{count(counts.predicted, 'prediction')} for {count(counts.classified, 'record')}"
        )
    elif job.request.kind == "correct":
        parts.append(
            f"{counts.restored:,} restored" if job.request.undo else f"{counts.rated:,} rated"
        )
    elif job.request.kind in ("train", "evaluate"):
        parts.append(count(counts.examples, "example"))
    else:
        parts.append(f"{count(counts.embedded, 'image')} embedded")
    set_aside = counts.model_dump(include={"withheld", "hidden", "moved"})
    would = "would be " if job.request.dry_run else ""
    parts += [f"{number:,} {would}{name}" for name, number in set_aside.items() if number]
    if job.request.repair:
        parts.append(f"{counts.repaired:,} repaired")
    return ", ".join([*parts, count(counts.problem, "problem")])


def print_report(report: Report) -> None:
    for table in report.tables:
        columns = list(dict.fromkeys(column for row in table.rows for column in row))
        cells = ((row.get(column, "") for column in columns) for row in table.rows)
        print(plain(table.title))
        print_table(
            ([f"{c:.3f}" if isinstance(c, float) else c for c in row] for row in cells), columns
        )
        print()
    for note in report.notes:
        print(plain(note))
