"""Runs jobs in this process, one at a time."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from aspectkg import context
from aspectkg.errors import AspectKGError, ErrorInfo
from aspectkg.interfaces import Services
from aspectkg.jobs import Job, JobRequest
from aspectkg_pipeline import performing, steps
from aspectkg_pipeline.background import Preparer
from aspectkg_pipeline.threads import Threads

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
        self.preparer = Preparer(services.linker, lambda: bool(self._unfinished))

    def submit(self, request: JobRequest) -> Job:
        self._claim()
        job = self._services.jobs.create(request)
        self._unfinished.add(job.id)
        self._worker.submit(self._run, job, context.current().id)
        return job

    def end_lost_jobs(self) -> None:
        self._reap()

    def remove(self, entity_id: str) -> int:
        self._claim()
        freed = steps.remove(self._services, entity_id)
        swept = self._worker.submit(steps.tidy, self._services)
        # Behind a long build the entity is gone at once, and its files follow.
        if not self._unfinished:
            swept.result()
        return freed

    def take_down(self, image_id: str) -> list[str]:
        self._claim()
        return steps.take_down(self._services, image_id)

    def retag(self) -> None:
        steps.retag(self._services)

    def close(self) -> None:
        """Interrupts running work at its next step."""
        for job_id in self._unfinished.copy():
            self._services.jobs.set_status(job_id, "interrupted")
        self.preparer.close()
        self._worker.shutdown()

    def _run(self, job: Job, request_id: str) -> None:
        jobs = self._services.jobs
        failure = None
        with context.handling(request_id, bulk=True):
            try:
                jobs.set_status(job.id, "running")
                with closing(Threads(self._services, job.id)) as threads:
                    performing.perform(threads.work, job.request)
                steps.drop_upload(self._services, job.request)
                if job.request.kind != "check":  # It changes nothing, unless to repair.
                    steps.tidy(self._services)
            except AspectKGError as error:
                failure = error.info
            except Exception as error:
                logger.exception("Job %s failed", job.id)
                cause = f"{type(error).__name__}: {error}"
                failure = ErrorInfo(code=AspectKGError.code, message=cause)
        self._unfinished.discard(job.id)
        self.preparer.note_change()
        jobs.set_status(job.id, "failed" if failure else "done", failure)
