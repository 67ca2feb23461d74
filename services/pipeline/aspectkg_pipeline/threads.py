"""The `Helpers` of a job that runs in one process."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import count

from aspectkg.batching import IMAGES_PER_CALL, batches
from aspectkg.errors import ErrorInfo
from aspectkg.interfaces import Services
from aspectkg.vectors import Space
from aspectkg_pipeline.steps import Work, embed_allowed

# One keeps the model busy while the other reads files or stores vectors.
_THREADS = 2


class Threads:
    def __init__(self, services: Services, job_id: str) -> None:
        self.work = Work(services, job_id, self)
        self._pool = ThreadPoolExecutor(_THREADS, "aspectkg-embed")
        self._numbers = count()
        self._started: dict[int, Future[dict[str, ErrorInfo]]] = {}

    def start(self, space: Space, ids: Sequence[str]) -> list[int]:
        started = {
            next(self._numbers): self._pool.submit(
                copy_context().run, embed_allowed, self.work, space, some
            )
            for some in batches(ids, IMAGES_PER_CALL)
        }
        self._started.update(started)
        return list(started)

    def done(self, started: Sequence[int]) -> bool:
        return all(self._started[number].done() for number in started)

    def wait(self, started: Sequence[int]) -> None:
        for number in started:
            self._started.pop(number).result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
