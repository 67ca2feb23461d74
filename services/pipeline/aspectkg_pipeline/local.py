"""Runs jobs in this process, one at a time."""

import logging
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from aspectkg.blobs import upload_key
from aspectkg.errors import AspectKGError, ErrorInfo
from aspectkg.interfaces import Services
from aspectkg.jobs import Job, JobRequest
from aspectkg_pipeline import reading, steps, upkeep
from aspectkg_pipeline.background import Preparer

T = TypeVar("T")

logger = logging.getLogger(__name__)


class LocalPipeline:
    def __init__(
        self, services: Services, claim: Callable[[], None], reap: Callable[[], None]
    ) -> None:
        """`claim` makes this process the graph's owner. `reap` ends a dead owner's jobs."""
        self._services = services
        self._claim = claim
        self._reap = reap
        self._worker = ThreadPoolExecutor(1, "aspectkg-job")
        self._unfinished: set[str] = set()
        self._retagging = threading.Lock()
        self.preparer = Preparer(services.linker, lambda: bool(self._unfinished))

    def submit(self, request: JobRequest) -> Job:
        self._claim()
        job = self._services.jobs.create(request)
        self._unfinished.add(job.id)
        self._worker.submit(self._run, job)
        return job

    def end_lost_jobs(self) -> None:
        self._reap()

    def remove(self, entity_id: str) -> int:
        self._claim()
        freed = self._services.metadata.remove_entity(entity_id)
        steps.forget_derived(self._services, entity_id)
        swept = self._worker.submit(self._tidy)
        # Behind a long build the entity is gone at once, and its files follow.
        if not self._unfinished:
            swept.result()
        return freed

    def take_down(self, image_id: str) -> list[str]:
        self._claim()
        return steps.take_down(self._services, image_id)

    def retag(self) -> None:
        # Two at once could write an image's older tags over its newer.
        with self._retagging:
            steps.retag(self._services)

    def close(self) -> None:
        for job_id in self._unfinished.copy():
            self._services.jobs.set_status(job_id, "interrupted")
        self.preparer.close()
        self._worker.shutdown()

    def _run(self, job: Job) -> None:
        jobs = self._services.jobs
        failure = None
        try:
            jobs.set_status(job.id, "running")
            self._perform(steps.Work(self._services, job.id), job.request)
        except AspectKGError as error:
            failure = error.info
        except Exception as error:
            logger.exception("Job %s failed", job.id)
            failure = ErrorInfo(code=AspectKGError.code, message=f"{type(error).__name__}: {error}")
        self._unfinished.discard(job.id)
        self.preparer.note_change()
        jobs.set_status(job.id, "failed" if failure else "done", failure)

    def _perform(self, work: steps.Work, request: JobRequest) -> None:
        work.record()
        if request.kind == "check":
            upkeep.Check(work, request.repair).run()
            if not request.repair:
                return
        elif request.kind == "reembed":
            upkeep.reembed(work)
        elif request.kind == "index":
            steps.index(work)
        elif request.kind in ("train", "evaluate"):
            report = self._services.linker.study(work.job_id, request)
            self._services.jobs.set_report(work.job_id, report)
        else:
            with closing(_read_ahead(reading.harvest(self._services, request))) as harvested:
                for batch in harvested:
                    steps.store(work, batch)
            if request.upload:
                self._services.blobs.delete([upload_key(request.upload)])
        self._tidy()

    def _tidy(self) -> None:
        steps.sweep(self._services)
        self.retag()


def _read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Makes the next item in another thread while the caller works on this one."""
    with closing(items), ThreadPoolExecutor(1, "aspectkg-read") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
