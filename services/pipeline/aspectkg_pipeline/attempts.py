"""One worker's attempt at one task."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile

from aspectkg import context
from aspectkg.batching import IMAGES_PER_CALL, batches
from aspectkg.errors import UNEXPECTED, AspectKGError, ErrorInfo, JobEndedError, OutageError
from aspectkg.interfaces import Services, TaskStore
from aspectkg.jobs import ACTIVE
from aspectkg.tasks import Embedding, Task
from aspectkg.vectors import Space
from aspectkg_pipeline import performing, steps
from aspectkg_pipeline.broker import Broker
from aspectkg_pipeline.metrics import TASKS

logger = logging.getLogger(__name__)

_RENEWALS_PER_LEASE = 4
_FIRST_POLL, _LONGEST_POLL = 0.05, 0.25
_POLLS_PER_STATUS = 4
_LAST_WORDS_SECONDS = 5


class Attempt:
    """Also the `Helpers` of a job: it hands images to the embedding queue."""

    def __init__(
        self,
        task: Task,
        services: Services,
        tasks: TaskStore,
        broker: Broker,
        stopping: threading.Event,
    ) -> None:
        self._task = task
        self._services = services
        self._tasks = tasks
        self._broker = broker
        self._stopping = stopping
        self._seconds = services.settings.task_lease
        self._held_until = time.monotonic() + self._seconds
        self._work = steps.Work(services, task.job_id, self)

    def run(self) -> None:
        task = self._task
        with context.handling(task.request_id, bulk=True):
            try:
                outcome = self._settle()
            except OutageError as error:
                outcome = "lost"
                logger.warning("The task is due again when its lease runs out: %s", error)
            TASKS.labels(task.kind, outcome).inc()
            facts = {"kind": task.kind, "job": task.job_id, "attempt": task.attempt}
            logger.info("Task %s", outcome, extra=facts)

    @contextmanager
    def _holding(self) -> Iterator[None]:
        """Every call to a service fails from the moment that this worker must let go."""
        with context.handling(self._task.request_id, bulk=True) as request:
            for keep in (self._renew, self._watch):
                threading.Thread(target=keep, args=[request.abandoned], daemon=True).start()
            try:
                yield
            finally:
                request.abandoned.set()

    def _settle(self) -> str:
        try:
            with self._holding():
                self._perform()
        except JobEndedError:
            self._tasks.finish(self._task.lease, None)
            return "cancelled"
        except OutageError as error:
            if self._stopping.is_set():
                with context.handling(self._task.request_id, _LAST_WORDS_SECONDS):
                    self._tasks.give_back(self._task.lease, None)
                return "returned"
            logger.warning("%s", error)
            return self._retry(error.info)
        except AspectKGError as error:
            logger.error("%s", error)
            self._tasks.finish(self._task.lease, error.info)
            return "failed"
        except Exception:
            logger.exception("The task crashed")
            return self._retry(UNEXPECTED)
        self._tasks.finish(self._task.lease, None)
        # Until the job has ended, another attempt may need its upload.
        if self._task.kind == "job":
            job = self._services.jobs.get(self._task.job_id)
            if job.status == "done":
                steps.drop_upload(self._services, job.request)
        return "done"

    def _retry(self, error: ErrorInfo) -> str:
        self._tasks.give_back(self._task.lease, error)
        return "retried"

    def _perform(self) -> None:
        if embedding := self._task.embedding:
            self._work.record()  # A cancelled job goes no further.
            steps.embed_allowed(self._work, embedding.space, embedding.images)
        elif self._task.kind == "tidy":
            steps.tidy(self._services)
        else:
            request = self._services.jobs.get(self._task.job_id).request
            if request.kind == "check":  # It may have overtaken the tidy that follows a build.
                steps.tidy(self._services)
            performing.perform(self._work, request)

    def _renew(self, over: threading.Event) -> None:
        while not over.wait(self._seconds / _RENEWALS_PER_LEASE):
            asked = time.monotonic()
            with suppress(AspectKGError), context.handling(self._task.request_id, self._seconds):
                renewed = self._tasks.renew(self._task.lease, self._seconds)
                self._held_until = asked + self._seconds if renewed else asked

    def _watch(self, over: threading.Event) -> None:
        while not over.wait(_LONGEST_POLL):
            if self._stopping.is_set() or time.monotonic() > self._held_until:
                over.set()

    def start(self, space: Space, ids: Sequence[str]) -> list[int]:
        started = [
            self._tasks.add_embedding(self._task.job_id, Embedding(space=space, images=some))
            for some in batches(ids, IMAGES_PER_CALL)
        ]
        if started:
            self._broker.announce("embedding", self._tasks.backlog("embedding").due)
        return started

    def done(self, started: Sequence[int]) -> bool:
        return not any(map(self._tasks.is_open, started))

    def wait(self, started: Sequence[int]) -> None:
        polls = 0
        while started:
            polls += 1
            started = list(dropwhile(lambda task: not self._tasks.is_open(task), started))
            # A task that fails is closed too, and ends its job.
            if not started or not polls % _POLLS_PER_STATUS:
                self._require_active()
            if started:
                time.sleep(min(polls * _FIRST_POLL, _LONGEST_POLL))

    def _require_active(self) -> None:
        if self._services.jobs.get(self._task.job_id).status not in ACTIVE:
            raise JobEndedError(f"The job {self._task.job_id} has ended.")
