"""A Celery worker on one queue."""

import logging
import os
import signal
import threading
import time
from typing import Any, get_args

from celery.bootsteps import StartStopStep
from celery.worker import state
from kombu.transport.virtual import QoS

from aspectkg import context
from aspectkg.errors import AspectKGError, OutageError
from aspectkg.interfaces import Services, TaskStore
from aspectkg.readiness import Readiness
from aspectkg.tasks import Queue
from aspectkg_pipeline.attempts import Attempt
from aspectkg_pipeline.broker import TASK_NAME, Broker
from aspectkg_pipeline.metrics import QUEUE_AGE, QUEUE_DEPTH

logger = logging.getLogger(__name__)

_WATCH_SECONDS = 2
_STALL_SECONDS = 45


class _PromptAcknowledgements(StartStopStep):
    """A thread's acknowledgement waits for Celery's loop to wake, and so does the next message."""

    def start(self, consumer: Any) -> None:
        self._ticks = consumer.timer.call_repeatedly(0.05, lambda: None)

    def stop(self, consumer: Any) -> None:
        if ticks := getattr(self, "_ticks", None):
            ticks.cancel()


class Worker:
    """Its threads only call services, so nothing is forked and no model is loaded here."""

    def __init__(self, queue: Queue, services: Services, tasks: TaskStore, broker: Broker) -> None:
        self._queue = queue
        self._services = services
        self._tasks = tasks
        self._broker = broker
        self._stopping = threading.Event()
        self._busy: set[int] = set()
        self._last_lively = time.monotonic()
        self.readiness = Readiness()

    def run(self) -> None:
        celery = self._broker.celery
        celery.set_default()  # The pool's threads look the task up there.

        @celery.task(name=TASK_NAME, shared=False)
        def work() -> None:
            self._drain()

        celery.steps["consumer"].add(_PromptAcknowledgements)
        # What a lost connection leaves unacknowledged is announced again, from SQL.
        QoS.restore_at_shutdown = False
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, self._stop)
        threading.Thread(target=self._watch, name="aspectkg-watch", daemon=True).start()
        concurrency = self._services.settings.worker_concurrency
        celery.WorkController(
            queues=[self._queue],
            pool="threads",
            concurrency=concurrency,
            without_heartbeat=True,
            without_gossip=True,
            without_mingle=True,
        ).start()

    def _stop(self, *_: object) -> None:
        self._stopping.set()
        state.should_stop = 0  # type: ignore[assignment]

    def _drain(self) -> None:
        self._busy.add(threading.get_ident())
        try:
            while not self._stopping.is_set() and (
                task := self._tasks.claim(self._queue, self._services.settings.task_lease)
            ):
                Attempt(task, self._services, self._tasks, self._broker, self._stopping).run()
        except OutageError as error:
            logger.warning("No task can be taken: %s", error)
        finally:
            self._last_lively = time.monotonic()
            self._busy.discard(threading.get_ident())

    def _watch(self) -> None:
        """Announces what Redis has lost, and what a dead worker held."""
        while True:
            try:
                with context.handling(timeout=5 * _WATCH_SECONDS):
                    due = {queue: self._measure(queue) for queue in get_args(Queue)}
                reached = all(self._broker.announce(queue, due[queue]) for queue in due)
                self.readiness.note(None if reached else "Redis can't be reached.")
            except AspectKGError as error:
                self.readiness.note(str(error))
            if not self.readiness.is_ready() or self._busy or not due[self._queue]:
                self._last_lively = time.monotonic()
            if time.monotonic() - self._last_lively > _STALL_SECONDS:
                # Celery is known to stop consuming after some reconnections.
                logger.critical("Tasks are due, but no message comes. Exiting, to be restarted.")
                os._exit(1)
            if self._stopping.wait(_WATCH_SECONDS):
                return

    def _measure(self, queue: Queue) -> int:
        backlog = self._tasks.backlog(queue)
        for name in ("due", "waiting", "running"):
            QUEUE_DEPTH.labels(queue, name).set(getattr(backlog, name))
        QUEUE_AGE.labels(queue).set(backlog.oldest_seconds)
        return backlog.due
