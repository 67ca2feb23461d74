"""What travels with a request through every service and task: its id, deadline and urgency."""

import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from aspectkg.errors import DeadlineError

REQUEST_ID_HEADER = "x-request-id"
_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


@dataclass(frozen=True)
class RequestContext:
    id: str = ""
    deadline: float | None = None
    """By `time.monotonic`."""
    bulk: bool = False
    """Nobody is waiting for the answer, so queries go first."""
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set when the caller has gone, or a worker must let go of its task."""

    def seconds_left(self) -> float | None:
        """Raises `DeadlineError` when none are."""
        if self.abandoned.is_set():
            raise DeadlineError("The request was abandoned.")
        if self.deadline is None:
            return None
        if (left := self.deadline - time.monotonic()) <= 0:
            raise DeadlineError("The request ran out of time.")
        return left


_OUTSIDE_A_REQUEST = RequestContext()
_current = ContextVar("request", default=_OUTSIDE_A_REQUEST)


def current() -> RequestContext:
    return _current.get()


@contextmanager
def handling(
    request_id: str = "", timeout: float | None = None, *, bulk: bool = False
) -> Iterator[RequestContext]:
    """A caller's own id is kept if it is safe in a header and a log."""
    request = RequestContext(
        id=request_id if _USABLE_ID.fullmatch(request_id) else secrets.token_hex(8),
        deadline=None if timeout is None else time.monotonic() + timeout,
        bulk=bulk,
    )
    token = _current.set(request)
    try:
        yield request
    finally:
        _current.reset(token)
