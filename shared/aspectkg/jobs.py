"""Long work: builds, checks and re-embedding."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, computed_field

from aspectkg.domain import Page
from aspectkg.errors import ErrorInfo

JobStatus = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
ACTIVE: tuple[JobStatus, ...] = ("queued", "running")


class JobRequest(BaseModel):
    kind: Literal["build", "check", "reembed"]
    sources: list[str] = []
    offline: bool = False
    repair: bool = False


class JobItem(BaseModel):
    """What became of one source, article or image, or what a check found."""

    kind: str
    item: str
    status: Literal["added", "updated", "unchanged", "older", "duplicate", "problem", "repaired"]
    reason: str = ""
    message: str = ""


class JobCounts(BaseModel):
    """Items by their status, and the images that the job embedded or checked."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    older: int = 0
    duplicate: int = 0
    problem: int = 0
    repaired: int = 0
    embedded: int = 0
    checked: int = 0


class Job(BaseModel):
    id: str
    request: JobRequest
    status: JobStatus
    created_at: datetime
    finished_at: datetime | None
    counts: JobCounts
    error: ErrorInfo | None
    problems: list[JobItem] = []
    """A finished job's first problems, gravest first. Its items hold them all."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        """It finished, every source gave an article, and a check left nothing unrepaired."""
        if self.request.kind == "build":
            return self.status == "done" and all(p.kind != "source" for p in self.problems)
        return self.status == "done" and not self.counts.problem


class JobPage(Page):
    jobs: list[Job]


class JobItemPage(Page):
    items: list[JobItem]
