"""The `Pipeline` of a cluster, which leaves long work to the workers."""

from aspectkg.errors import OutageError
from aspectkg.interfaces import Services, TaskStore
from aspectkg.jobs import Job, JobRequest
from aspectkg_pipeline import steps
from aspectkg_pipeline.broker import Broker


class QueuedPipeline:
    def __init__(self, services: Services, tasks: TaskStore, broker: Broker) -> None:
        self._services = services
        self._tasks = tasks
        self._broker = broker

    def submit(self, request: JobRequest) -> Job:
        job = self._tasks.submit(request)
        self._broker.announce("harvest", 1)
        return job

    def end_lost_jobs(self) -> None:
        """No job is lost here: another worker takes over when a lease runs out."""

    def remove(self, entity_id: str) -> int:
        try:
            return steps.remove(self._services, entity_id)
        finally:
            self._tidy_later()

    def take_down(self, image_id: str) -> list[str]:
        try:
            return steps.take_down(self._services, image_id)
        except OutageError:
            self._tidy_later()
            raise

    def _tidy_later(self) -> None:
        self._tasks.add_tidy()
        self._broker.announce("harvest", 1)

    def retag(self) -> None:
        steps.retag(self._services)
