"""How often, how many at once and how fast all workers together may call a service."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from aspectkg_crawler.web.deadline import POLL_SECONDS, check_running

_MINUTE = 60
# Staying 3% under a rate leaves room for jitter in windows shorter than a minute.
_MARGIN = 1.03
# A thread that wakes this little too late does not push back the calls after it.
_CATCH_UP_SECONDS = 0.01
# Waiting for an answer earns bandwidth, but a stall must not earn a burst.
_BANDWIDTH_CREDIT_SECONDS = 0.5


@dataclass(frozen=True)
class Limits:
    """One named budget. Several hosts may share one: Wikimedia counts API calls across wikis."""

    name: str
    per_minute: float | None = None
    concurrency: int = 1
    bits_per_second: float | None = None
    pause_after_slow: float = 0
    """Seconds to pause after a call that took over a second."""


class Budgets(Protocol):
    def hold(self, limits: Sequence[Limits], stop: threading.Event) -> AbstractContextManager[None]:
        """Wait until all of `limits` allow a call, and count it as running within the block.

        Raises `FetchError` soon after `stop` is set.
        """

    def pause(self, name: str, seconds: float) -> None:
        """Let no call of this budget start for at least so long."""

    def charge(self, limits: Limits, size: int) -> float:
        """Count bytes received, and return the seconds to wait before reading on."""


@dataclass
class Account:
    """The state of one budget, and all its arithmetic. Times are by any one clock."""

    running: int = 0
    last_start: float = float("-inf")
    paused_until: float = float("-inf")
    bytes_paid_at: float = float("-inf")
    ends: deque[float] = field(default_factory=deque)

    def turn(self, limits: Limits) -> float:
        """When the next call may start; never, if another has to end first."""
        if self.running >= limits.concurrency:
            return float("inf")
        if limits.per_minute is None:
            return self.paused_until
        turn = max(self.paused_until, self.last_start + _MARGIN * _MINUTE / limits.per_minute)
        # A server counts a call at some unknown time before it ends. So a call keeps its place
        # until a minute after its end, which no delay on the way can defeat.
        places = max(1, int(limits.per_minute)) - self.running
        if places <= 0:
            return float("inf")
        return max(turn, self.ends[-places] + _MINUTE) if len(self.ends) >= places else turn

    def start(self, limits: Limits, now: float) -> None:
        self.last_start = max(self.turn(limits), now - _CATCH_UP_SECONDS)
        self.bytes_paid_at = max(self.bytes_paid_at, now)
        self.running += 1

    def end(self, now: float) -> None:
        self.running -= 1
        self.ends.append(now)
        while self.ends[0] < now - _MINUTE:
            self.ends.popleft()

    def pause(self, until: float) -> None:
        self.paused_until = max(self.paused_until, until)

    def charge(self, bits_per_second: float, size: int, now: float) -> float:
        since = max(self.bytes_paid_at, now - _BANDWIDTH_CREDIT_SECONDS)
        self.bytes_paid_at = since + _MARGIN * 8 * size / bits_per_second
        return max(0, self.bytes_paid_at - now)


def joint_turn(accounts: Mapping[str, Account], limits: Sequence[Limits]) -> float:
    return max((accounts[each.name].turn(each) for each in limits), default=0)


class LocalBudgets:
    """The budgets of one process, shared by its threads. Calls are evenly spaced."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._accounts: defaultdict[str, Account] = defaultdict(Account)
        self._waiting: dict[object, Sequence[Limits]] = {}

    @contextmanager
    def hold(self, limits: Sequence[Limits], stop: threading.Event) -> Iterator[None]:
        # All budgets are taken at one instant: none is spent while waiting for another.
        with self._changed:
            self._await_turn(limits, stop)
            for each in limits:
                self._accounts[each.name].start(each, time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                for each in limits:
                    self._accounts[each.name].end(time.monotonic())
                self._changed.notify_all()

    def pause(self, name: str, seconds: float) -> None:
        with self._changed:
            self._accounts[name].pause(time.monotonic() + seconds)

    def charge(self, limits: Limits, size: int) -> float:
        if limits.bits_per_second is None:
            return 0
        with self._changed:
            account = self._accounts[limits.name]
            return account.charge(limits.bits_per_second, size, time.monotonic())

    def _await_turn(self, limits: Sequence[Limits], stop: threading.Event) -> None:
        """Of the callers that may start, the one that has waited longest goes first."""
        ticket = object()
        self._waiting[ticket] = limits
        try:
            while True:
                check_running(stop)
                now = time.monotonic()
                wait = self._turn(limits) - now
                due = (key for key, wanted in self._waiting.items() if self._turn(wanted) <= now)
                if wait <= 0 and next(due) is ticket:
                    return
                self._changed.wait(wait if 0 < wait < POLL_SECONDS else POLL_SECONDS)
        finally:
            del self._waiting[ticket]
            self._changed.notify_all()

    def _turn(self, limits: Sequence[Limits]) -> float:
        return joint_turn(self._accounts, limits)
