"""Prepares entities for linking while a server has nothing better to do."""

import logging
import threading
import time
from collections.abc import Callable

from aspectkg.errors import AspectKGError
from aspectkg.interfaces import Linker

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 2


class Preparer:
    """Works in short steps, and only when no request has come for a while, so none waits."""

    def __init__(self, linker: Linker, has_jobs: Callable[[], bool]) -> None:
        self._linker = linker
        self._has_jobs = has_jobs
        self._last_request = time.monotonic()
        self._changed = threading.Event()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="aspectkg-prepare")

    def start(self) -> None:
        self._changed.set()
        self._thread.start()

    def note_request(self) -> None:
        self._last_request = time.monotonic()

    def note_change(self) -> None:
        self._changed.set()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while self._changed.wait() and self._wait_for_quiet():
            self._changed.clear()
            try:
                for entity in self._linker.unprepared():
                    while self._wait_for_quiet() and not self._linker.prepare(entity, True):
                        pass
            except AspectKGError as error:
                logger.warning("Entities will be prepared for linking on first use: %s", error)
            if self._closed.is_set():
                return

    def _wait_for_quiet(self) -> bool:
        """False once closed."""
        while self._has_jobs() or time.monotonic() - self._last_request < _QUIET_SECONDS:
            if self._closed.wait(0.25):
                break
        return not self._closed.is_set()
