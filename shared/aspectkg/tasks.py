"""The units of work that a cluster's workers take. They live in SQL, and not in the broker."""

from typing import Literal

from pydantic import BaseModel

from aspectkg.vectors import Space

Queue = Literal["harvest", "embedding"]
TaskKind = Literal["job", "tidy", "embed"]


class Lease(BaseModel):
    task_id: int
    token: str


class Embedding(BaseModel):
    space: Space
    images: list[str]


class Task(BaseModel):
    lease: Lease
    kind: TaskKind
    job_id: str
    """Empty for a tidy, which belongs to no job."""
    request_id: str
    attempt: int
    embedding: Embedding | None


class Backlog(BaseModel):
    due: int
    """Tasks that a worker could start now."""
    waiting: int
    """Those and the ones that wait for another task or for their next attempt."""
    running: int
    oldest_seconds: float
    """The age of the oldest waiting task."""
