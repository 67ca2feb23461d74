"""The `TaskStore` interface: who may do what now, and what becomes of work that was dropped."""

import secrets
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, exists, func, select

from aspectkg import context
from aspectkg.errors import ErrorInfo, OutageError, OverloadedError
from aspectkg.jobs import ACTIVE, Job, JobRequest
from aspectkg.settings import Settings
from aspectkg.tasks import Backlog, Embedding, Lease, Queue, Task, TaskKind
from aspectkg_kg import jobs, schema
from aspectkg_kg.database import AnyRow, Database
from aspectkg_kg.schema import tasks

MAX_WAITING_JOBS = 1000

# Builds run side by side. What deletes or audits images must not meet one that is half done.
_ALONE, _WITH_BUILDS, _ANY_TIME = "alone", "with builds", "any time"
_TURNS = {
    "build": _WITH_BUILDS,
    "assign": _WITH_BUILDS,
    "detect": _WITH_BUILDS,
    "fill": _WITH_BUILDS,
    "check": _ALONE,
    "reembed": _ALONE,
}

_OPEN = (
    select(
        *tasks.c["id", "kind", "turn", "token", "due_at", "created_at"],
        schema.jobs.c.status,
    )
    .select_from(tasks.outerjoin(schema.jobs))
    .order_by(tasks.c.id)
)


def _is_running(row: AnyRow, now: datetime) -> bool:
    return bool(row.token and row.due_at > now)


def _queue_of(row: AnyRow) -> Queue:
    return "embedding" if row.kind == "embed" else "harvest"


def _due(rows: Sequence[AnyRow], queue: Queue, now: datetime) -> Iterator[AnyRow]:
    """Jobs keep their order where it matters. A tidy waits for a lull, and holds no job back."""
    running = [row for row in rows if _is_running(row, now)]
    locked = any(row.turn == _ALONE for row in running)
    writing = any(row.kind == "embed" or row.turn != _ANY_TIME for row in running)
    # Between two attempts of a build, a tidy would throw away the pictures that it has embedded.
    begun = any(row.turn == _WITH_BUILDS and row.status == "running" for row in rows)
    ahead: set[str] = set()
    for row in rows:
        ended = row.status not in (None, *ACTIVE)
        if ended:  # All that is left is to strike it off.
            free = True
        elif row.kind == "tidy":
            free = not writing and not begun
        elif row.turn == _ALONE:
            free = not writing and ahead <= {_ANY_TIME}
        else:
            free = row.turn == _ANY_TIME or not (locked or _ALONE in ahead)
        if free and row.due_at <= now and _queue_of(row) == queue:
            yield row
        if row.kind == "job" and not ended:
            ahead.add(row.turn)


def _held(lease: Lease) -> ColumnElement[bool]:
    return (tasks.c.id == lease.task_id) & (tasks.c.token == lease.token)


def _add(
    connection: Connection,
    kind: TaskKind,
    turn: str,
    job_id: str | None = None,
    embedding: Embedding | None = None,
) -> int:
    now = datetime.now(UTC)
    row = {
        "kind": kind,
        "turn": turn,
        "job_id": job_id,
        "embedding": embedding and embedding.model_dump(),
        "request_id": context.current().id,
        "token": "",
        "attempts": 0,
        "progress": 0,
        "created_at": now,
        "due_at": now,
    }
    return int(connection.execute(tasks.insert().returning(tasks.c.id), row).scalar_one())


def _add_tidy(connection: Connection) -> None:
    if not connection.scalar(select(exists().where(tasks.c.kind == "tidy", tasks.c.token == ""))):
        _add(connection, "tidy", _ALONE)


def _end(connection: Connection, row: AnyRow, error: ErrorInfo | None) -> None:
    connection.execute(tasks.delete().where(tasks.c.id == row.id))
    if row.job_id and (error or row.kind == "job"):
        jobs.set_status(connection, row.job_id, "failed" if error else "done", error)
    if row.kind == "job" and row.turn == _WITH_BUILDS:
        _add_tidy(connection)


class SqlTaskStore:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._most_attempts = settings.task_attempts
        # The pauses double, and together outlast an outage that no single call waits for.
        self._first_pause = settings.outage_patience / max(2 ** (settings.task_attempts - 1) - 1, 1)

    def submit(self, request: JobRequest) -> Job:
        with self._database.write() as connection:
            count = select(func.count()).where(tasks.c.kind == "job")
            if (connection.scalar(count) or 0) >= MAX_WAITING_JOBS:
                raise OverloadedError(f"{MAX_WAITING_JOBS:,} jobs are waiting already.")
            job = jobs.create(connection, request)
            _add(connection, "job", _TURNS.get(request.kind, _ANY_TIME), job.id)
            return job

    def add_embedding(self, job_id: str, embedding: Embedding) -> int:
        with self._database.write() as connection:
            return _add(connection, "embed", _ANY_TIME, job_id, embedding)

    def add_tidy(self) -> None:
        with self._database.write() as connection:
            _add_tidy(connection)

    def is_open(self, task_id: int) -> bool:
        with self._database.read() as connection:
            return bool(connection.scalar(select(exists().where(tasks.c.id == task_id))))

    def claim(self, queue: Queue, seconds: float) -> Task | None:
        with self._database.write() as connection:
            now = datetime.now(UTC)
            while due := next(_due(connection.execute(_OPEN).all(), queue, now), None):
                row = connection.execute(select(tasks).where(tasks.c.id == due.id)).one()
                if task := self._start(connection, row, now + timedelta(seconds=seconds)):
                    return task
            return None

    def _start(self, connection: Connection, row: AnyRow, until: datetime) -> Task | None:
        progress = jobs.progress(connection, row.job_id) if row.kind == "job" else 0
        # A long build outlives any number of restarts, as long as each gets it further.
        failed = 0 if progress > row.progress else row.attempts
        if failed >= self._most_attempts:
            last = ErrorInfo(**row.error) if row.error else OutageError("Its worker died.").info
            last.message = f"Given up after {failed} attempts. {last.message}"
            _end(connection, row, last)
            return None
        if row.kind == "job":
            jobs.begin_attempt(connection, row.job_id)
            connection.execute(
                tasks.delete().where(
                    tasks.c.job_id == row.job_id, tasks.c.kind == "embed", tasks.c.token == ""
                )
            )
        lease = Lease(task_id=row.id, token=secrets.token_hex(8))
        change = {"token": lease.token, "due_at": until, "attempts": failed + 1, "error": None}
        connection.execute(
            tasks.update().where(tasks.c.id == row.id), change | {"progress": progress}
        )
        return Task(
            lease=lease,
            kind=row.kind,
            job_id=row.job_id or "",
            request_id=row.request_id,
            attempt=failed + 1,
            embedding=row.embedding,
        )

    def renew(self, lease: Lease, seconds: float) -> bool:
        with self._database.write() as connection:
            now = datetime.now(UTC)
            # Once it has run out, a task that must run alone may have started.
            alive = tasks.update().where(_held(lease), tasks.c.due_at > now)
            until = now + timedelta(seconds=seconds)
            return bool(connection.execute(alive, {"due_at": until}).rowcount)

    def finish(self, lease: Lease, error: ErrorInfo | None) -> None:
        with self._database.write() as connection:
            if row := connection.execute(select(tasks).where(_held(lease))).first():
                _end(connection, row, error)

    def give_back(self, lease: Lease, error: ErrorInfo | None) -> None:
        with self._database.write() as connection:
            attempts = connection.scalar(select(tasks.c.attempts).where(_held(lease))) or 0
            waits = error and attempts < self._most_attempts
            pause = self._first_pause * 2 ** (attempts - 1) if waits else 0
            change = {
                "token": "",
                "due_at": datetime.now(UTC) + timedelta(seconds=pause),
                "attempts": attempts if error else attempts - 1,
                "error": error and error.model_dump(),
            }
            connection.execute(tasks.update().where(_held(lease)), change)

    def backlog(self, queue: Queue) -> Backlog:
        with self._database.read() as connection:
            rows, now = connection.execute(_OPEN).all(), datetime.now(UTC)
        own = [row for row in rows if _queue_of(row) == queue]
        waiting = [row for row in own if not _is_running(row, now)]
        return Backlog(
            due=len(list(_due(rows, queue, now))),
            waiting=len(waiting),
            running=len(own) - len(waiting),
            oldest_seconds=(now - waiting[0].created_at).total_seconds() if waiting else 0,
        )
