"""What a job has made of a batch of articles."""

from typing import Literal

from sqlalchemy import Connection, bindparam, exists, select

from aspectkg.articles import Article
from aspectkg.jobs import JobItem
from aspectkg_kg import jobs
from aspectkg_kg.schema import job_items

Outcome = Literal["added", "updated", "unchanged", "older", "duplicate"]

_MESSAGES = {
    "older": "The graph has a newer revision, or the live page, which `build --refresh` updates.",
    "duplicate": "This build has already read a different copy of the same revision.",
}
_MET = select(
    exists().where(
        job_items.c.job_id == bindparam("job"),
        job_items.c.article_id == bindparam("article"),
        job_items.c.status != "older",
        ~job_items.c.carried,
    )
)


class Outcomes:
    def __init__(self, connection: Connection, job_id: str) -> None:
        self.job_id = job_id
        self.written: set[int | None] = set()
        self._connection = connection
        self._items: list[tuple[JobItem, int | None]] = []
        self._met: set[int | None] = set()

    def add(self, article: Article, article_id: int | None, outcome: Outcome) -> None:
        message = _MESSAGES.get(outcome, "")
        item = JobItem(kind="article", item=article.title, status=outcome, message=message)
        self._items.append((item, article_id))
        if outcome in ("added", "updated"):
            self.written.add(article_id)
        if outcome != "older":
            self._met.add(article_id)

    def refuse(self, refusal: JobItem) -> None:
        self._items.append((refusal, None))

    def is_settled(self, article_id: int) -> bool:
        """Whether this job has met the stored version, which another copy must then not replace."""
        asked = {"job": self.job_id, "article": article_id}
        return article_id in self._met or bool(self._connection.scalar(_MET, asked))

    def record(self) -> None:
        jobs.record_articles(self._connection, self.job_id, self._items)
