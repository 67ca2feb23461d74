"""The time that a request has left, and waits that end when its fetcher is closed."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from aspectkg_crawler.web.replies import FetchError

T = TypeVar("T")

POLL_SECONDS = 0.1

# Pooled connections outlive a request, so they look up the deadline of the one that uses them.
current_deadline: ContextVar["Deadline"] = ContextVar("current_deadline")


def check_running(stop: threading.Event) -> None:
    if stop.is_set():
        raise FetchError("failed", "The request was cancelled.")


def sleep(seconds: float, stop: threading.Event) -> None:
    stop.wait(seconds)
    check_running(stop)


class Deadline:
    """Counts only time on the network, and not waits for a budget."""

    def __init__(self, seconds: float, stop: threading.Event) -> None:
        self._seconds = seconds
        self._stop = stop
        self._since = 0.0
        self.used = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        token = current_deadline.set(self)
        self._since = time.monotonic()
        try:
            yield
        finally:
            self.used += time.monotonic() - self._since
            current_deadline.reset(token)

    def left(self) -> float:
        """Seconds to go. Raises if there are none."""
        check_running(self._stop)
        left = self._seconds - self.used - (time.monotonic() - self._since)
        if left <= 0:
            raise FetchError("failed", f"No whole answer came within {self._seconds:g} seconds.")
        return left

    def rest(self, seconds: float) -> None:
        sleep(seconds, self._stop)
        self._since += seconds

    def call(self, blocking: Callable[[], T], discard: Callable[[T], object] = lambda _: None) -> T:
        """Run what cannot be interrupted in another thread. A late result goes to `discard`."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(blocking())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="aspectkg-connect", daemon=True).start()
        try:
            while not future.done():
                wait([future], min(POLL_SECONDS, self.left()))
        except BaseException:
            future.add_done_callback(lambda late: late.exception() or discard(late.result()))
            raise
        return future.result()
