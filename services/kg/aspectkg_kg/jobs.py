"""Job rows: the state of long work, and the outcome of each item."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import zip_longest

from sqlalchemy import Connection, bindparam, func, select

from aspectkg.articles import Retry
from aspectkg.domain import next_offset
from aspectkg.errors import ErrorInfo, JobEndedError, NotFoundError
from aspectkg.jobs import (
    ACTIVE,
    Job,
    JobCounts,
    JobItem,
    JobItemPage,
    JobPage,
    JobRequest,
    JobStatus,
    Report,
)
from aspectkg_kg.database import Database, insert_all
from aspectkg_kg.schema import job_items, jobs

_SHOWN_PROBLEMS = 100
# What an attempt has done for good. The next would only find it done.
_LASTING = ("added", "updated", "repaired", "embedded", "prepared", "rated")
_JOB = select(jobs).where(jobs.c.id == bindparam("job"))
_TALLY = select(*jobs.c["status", "counts"]).where(jobs.c.id == bindparam("job")).with_for_update()
_UPDATE = jobs.update().where(jobs.c.id == bindparam("job"))
_CARRIED = (
    select(*job_items.c["id", "article_id"])
    .where(job_items.c.job_id == bindparam("job"), job_items.c.article_id.in_(bindparam("ids")))
    .where(job_items.c.carried)
)


def create(connection: Connection, request: JobRequest) -> Job:
    job_id = secrets.token_hex(6)
    row = {
        "id": job_id,
        "request": request.model_dump(),
        "status": "queued",
        "created_at": datetime.now(UTC),
        "counts": {},
    }
    connection.execute(jobs.insert(), row)
    return _get(connection, job_id)


def set_status(
    connection: Connection, job_id: str, status: JobStatus, error: ErrorInfo | None = None
) -> None:
    change = {
        "status": status,
        "finished_at": None if status in ACTIVE else datetime.now(UTC),
        "error": error and error.model_dump(),
    }
    connection.execute(jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE)), change)


def _lasting_counts(connection: Connection, job_id: str) -> dict[str, int]:
    counts = connection.execute(select(jobs.c.counts).where(jobs.c.id == job_id)).scalar_one()
    return {name: counts.get(name, 0) for name in _LASTING}


def progress(connection: Connection, job_id: str) -> int:
    return sum(_lasting_counts(connection, job_id).values())


def begin_attempt(connection: Connection, job_id: str) -> None:
    """Forgets what the job will report again, so that it ends as if it had run once."""
    active = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE))
    change = {"status": "running", "counts": _lasting_counts(connection, job_id)}
    if connection.execute(active, change).rowcount:
        own = job_items.c.job_id == job_id
        connection.execute(job_items.delete().where(own, job_items.c.status.not_in(_LASTING)))
        connection.execute(job_items.update().where(own), {"carried": True})


def record_articles(
    connection: Connection, job_id: str, outcomes: Sequence[tuple[JobItem, int | None]]
) -> None:
    """Takes each item with its article's id. Leaves out what an earlier attempt has reported."""
    carried: defaultdict[int | None, list[int]] = defaultdict(list)
    asked = {"job": job_id, "ids": [article for _, article in outcomes if article]}
    for row in sorted(connection.execute(_CARRIED, asked), reverse=True):
        carried[row.article_id].append(row.id)
    met_again, items, article_ids = [], [], []
    for item, article in outcomes:
        if carried[article]:
            met_again.append(carried[article].pop())
        else:
            items.append(item)
            article_ids.append(article)
    if met_again:
        connection.execute(
            job_items.update().where(job_items.c.id.in_(met_again)), {"carried": False}
        )
    record(connection, job_id, items, article_ids=article_ids)


def record(
    connection: Connection,
    job_id: str,
    items: Sequence[JobItem],
    counts: JobCounts | None = None,
    article_ids: Sequence[int | None] = (),
) -> bool:
    """`article_ids` go with the items, in their order."""
    job = connection.execute(_TALLY, {"job": job_id}).one()
    totals: Counter[str] = Counter(job.counts)
    totals.update(item.status for item in items)
    totals.update(counts.model_dump() if counts else {})
    connection.execute(_UPDATE, {"job": job_id, "counts": dict(totals)})
    rows = [
        {"job_id": job_id, "article_id": article_id} | item.model_dump()
        for item, article_id in zip_longest(items, article_ids)
    ]
    insert_all(connection, job_items, rows)
    return job.status in ACTIVE


def _get(connection: Connection, job_id: str) -> Job:
    row = connection.execute(_JOB, {"job": job_id}).first()
    if row is None:
        raise NotFoundError(f"No job has the id {job_id!r}.")
    job = Job.model_validate(row._mapping)
    if job.status not in ACTIVE and (job.counts.problem or job.counts.repaired):
        rows = connection.execute(
            select(job_items)
            .where(job_items.c.job_id == job_id, job_items.c.status.in_(("problem", "repaired")))
            .order_by(
                job_items.c.kind != "source",
                job_items.c.kind == "image",
                job_items.c.reason == "remote",
                job_items.c.id,
            )
            .limit(_SHOWN_PROBLEMS)
        )
        job.problems = [JobItem.model_validate(row._mapping) for row in rows]
    return job


class SqlJobStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, request: JobRequest) -> Job:
        with self._database.write() as connection:
            return create(connection, request)

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _get(connection, job_id)

    def page(self, limit: int, offset: int) -> JobPage:
        newest = select(jobs.c.id).order_by(jobs.c.created_at.desc()).limit(limit).offset(offset)
        with self._database.read() as connection:
            total = connection.scalar(select(func.count()).select_from(jobs)) or 0
            found = [_get(connection, job_id) for job_id in connection.scalars(newest).all()]
        return JobPage(jobs=found, next_offset=next_offset(offset, limit, total))

    def items(self, job_id: str, limit: int, offset: int) -> JobItemPage:
        query = select(job_items).where(job_items.c.job_id == job_id).order_by(job_items.c.id)
        with self._database.read() as connection:
            _get(connection, job_id)
            rows = connection.execute(query.limit(limit + 1).offset(offset)).all()
        return JobItemPage(
            items=[JobItem.model_validate(row._mapping) for row in rows[:limit]],
            next_offset=next_offset(offset, limit, offset + len(rows)),
        )

    def record(
        self, job_id: str, items: Sequence[JobItem] = (), counts: JobCounts | None = None
    ) -> None:
        with self._database.write() as connection:
            active = record(connection, job_id, items, counts)
        if not active:
            raise JobEndedError(f"The job {job_id} has ended.")

    def failures(self, job_id: str) -> list[Retry]:
        failed = (job_items.c.job_id == job_id) & job_items.c.retry.is_not(None)
        query = select(job_items.c.retry).where(failed).order_by(job_items.c.id)
        with self._database.read() as connection:
            return [Retry.model_validate(retry) for retry in connection.scalars(query)]

    def set_report(self, job_id: str, report: Report) -> None:
        with self._database.write() as connection:
            connection.execute(_UPDATE, {"job": job_id, "report": report.model_dump()})

    def set_status(self, job_id: str, status: JobStatus, error: ErrorInfo | None = None) -> None:
        with self._database.write() as connection:
            set_status(connection, job_id, status, error)

    def uploads_in_use(self) -> list[str]:
        query = select(jobs.c.request).where(jobs.c.status.in_(ACTIVE))
        with self._database.read() as connection:
            return [request["upload"] for request in connection.scalars(query) if request["upload"]]

    def interrupt_active(self) -> None:
        with self._database.write() as connection:
            active = jobs.update().where(jobs.c.status.in_(ACTIVE))
            connection.execute(active, {"status": "interrupted"})
