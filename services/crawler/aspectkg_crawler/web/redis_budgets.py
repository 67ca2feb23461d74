"""Budgets that all the processes of a cluster share, in Redis and by its clock."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter
from redis import Redis, RedisError, WatchError
from redis.backoff import NoBackoff
from redis.retry import Retry

from aspectkg.errors import InvalidInputError, OutageError
from aspectkg_crawler.web.budgets import Account, Limits, joint_turn
from aspectkg_crawler.web.deadline import POLL_SECONDS, check_running

T = TypeVar("T")

# The braces keep all keys on one node, as a transaction needs.
_PREFIX = "aspectkg:{budgets}:"
_EPOCH = "aspectkg:{budgets}-since"
_TIMEOUT_SECONDS = 2
_RENEWAL_SECONDS = 0.5
_LEASE_SECONDS = 15
_PLACE_SECONDS = 2
# After Redis has lost its data, every process has this long to tell it what is still running.
_SETTLING_SECONDS = 1.5
_IDLE_KEY_SECONDS = 3600
# No signal comes when another process lets go of a slot.
_SLOT_POLL_SECONDS = 0.03


@dataclass
class _Waiter:
    limits: list[Limits]
    since: float
    until: float


@dataclass
class _SharedAccount(Account):
    """Running and waiting calls are listed by token, and expire unless their process lives."""

    leases: dict[str, float] = field(default_factory=dict)
    waiters: dict[str, _Waiter] = field(default_factory=dict)

    def release(self, token: str, now: float) -> None:
        self.waiters.pop(token, None)
        if self.leases.pop(token, None):
            self.end(now)

    def renew(self, token: str, now: float) -> None:
        self.running += token not in self.leases
        self.leases[token] = now + _LEASE_SECONDS

    def expire(self, now: float) -> None:
        self.waiters = {token: w for token, w in self.waiters.items() if w.until > now}
        for token in [token for token, until in self.leases.items() if until <= now]:
            self.release(token, now)


_STORED = TypeAdapter(dict[str, _SharedAccount], config=ConfigDict(ser_json_inf_nan="constants"))


class _Accounts(dict[str, _SharedAccount]):
    """One transaction's view. An account is read, and watched, when it is first used."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._as_read: dict[str, bytes] = {}
        pipeline.watch(_EPOCH)
        seconds, microseconds = pipeline.time()
        self.now: float = seconds + microseconds / 1e6

    def __missing__(self, name: str) -> _SharedAccount:
        self._pipeline.watch(_PREFIX + name)
        stored, epoch = self._pipeline.mget(_PREFIX + name, _EPOCH)
        if epoch is None:
            self._pipeline.set(_EPOCH, self.now, nx=True)
            raise WatchError
        if stored:
            self.update(_STORED.validate_json(stored))
        else:
            # For all that is known, a call started just before Redis began its record.
            since = float(epoch)
            self[name] = _SharedAccount(last_start=since, paused_until=since + _SETTLING_SECONDS)
        self._as_read[name] = _STORED.dump_json({name: self[name]})
        self[name].expire(self.now)
        return self[name]

    def commit(self) -> None:
        self._pipeline.multi()
        for name, account in self.items():
            if (stored := _STORED.dump_json({name: account})) != self._as_read[name]:
                life = _IDLE_KEY_SECONDS + max(0, account.paused_until - self.now)
                self._pipeline.set(_PREFIX + name, stored, ex=int(life))
        if len(self._pipeline):
            self._pipeline.execute()


def _try_to_start(token: str, limits: Sequence[Limits], accounts: _Accounts) -> float:
    """Starts the call and returns 0, or keeps its place in line and returns how long to wait."""
    now, own = accounts.now, [accounts[each.name] for each in limits]
    if any(token in account.leases for account in own):  # Only Redis's answer was lost.
        return 0
    waiters = {key: waiter for account in own for key, waiter in account.waiters.items()}
    place = waiters.get(token) or _Waiter(list(limits), now, now)
    wait = joint_turn(accounts, limits) - now
    # Of the callers that may start, the one that has waited longest goes first.
    earlier = (waiter for waiter in waiters.values() if waiter.since < place.since)
    if wait <= 0 and not any(joint_turn(accounts, waiter.limits) <= now for waiter in earlier):
        for each, account in zip(limits, own, strict=True):
            account.waiters.pop(token, None)
            account.start(each, now)
            account.leases[token] = now + _LEASE_SECONDS
        return 0
    if place.until - now < _PLACE_SECONDS / 2:
        for account in own:
            account.waiters[token] = _Waiter(place.limits, place.since, now + _PLACE_SECONDS)
    return min(wait, POLL_SECONDS) if 0 < wait < float("inf") else _SLOT_POLL_SECONDS


class RedisBudgets:
    """Implements `Budgets`. Without Redis no call starts, and after `patience` seconds of that
    `hold` raises `OutageError`."""

    def __init__(self, url: str, patience: float = 120) -> None:
        try:
            self._redis = Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise InvalidInputError(
                "ASPECTKG_REDIS_URL must be like redis://host:6379/0."
            ) from None
        self._patience = patience
        self._changed = threading.Condition()
        # What this process would have to tell a Redis that had forgotten it.
        self._lock = threading.Lock()
        self._holding: dict[str, Sequence[Limits]] = {}
        self._paused_until: dict[str, float] = {}
        self._is_renewing = False

    @contextmanager
    def hold(self, limits: Sequence[Limits], stop: threading.Event) -> Iterator[None]:
        token = secrets.token_hex(8)

        def release(accounts: _Accounts) -> None:
            for each in limits:
                accounts[each.name].release(token, accounts.now)

        try:
            self._await_turn(token, limits, stop)
            with self._lock:
                self._holding[token] = limits
                self._keep_renewing()
            yield
        finally:
            with self._lock:
                self._holding.pop(token, None)
            with suppress(RedisError):  # The lease then runs out.
                self._change(release)
            with self._changed:
                self._changed.notify_all()

    def pause(self, name: str, seconds: float) -> None:
        with self._lock:
            until = time.monotonic() + seconds
            self._paused_until[name] = max(until, self._paused_until.get(name, until))
            self._keep_renewing()
        with suppress(RedisError):
            self._change(partial(self._tell_pauses, [name]))

    def charge(self, limits: Limits, size: int) -> float:
        if (speed := limits.bits_per_second) is None:
            return 0
        try:
            return self._change(lambda seen: seen[limits.name].charge(speed, size, seen.now))
        except RedisError:
            # The calls that are already running each finish on an equal share.
            return Account(bytes_paid_at=0).charge(speed / limits.concurrency, size, 0)

    def _change(self, change: Callable[[_Accounts], T]) -> T:
        while True:
            with suppress(WatchError), self._redis.pipeline() as pipeline:
                accounts = _Accounts(pipeline)
                result = change(accounts)
                accounts.commit()
                return result

    def _await_turn(self, token: str, limits: Sequence[Limits], stop: threading.Event) -> None:
        answered = time.monotonic()
        while True:
            check_running(stop)
            try:
                if not (wait := self._change(partial(_try_to_start, token, limits))):
                    return
                answered = time.monotonic()
            except RedisError as error:
                if time.monotonic() - answered >= self._patience:
                    raise OutageError(
                        f"Redis, which holds the budgets for the web, fails: {error}"
                    ) from error
                wait = POLL_SECONDS
            with self._changed:
                self._changed.wait(wait)

    def _keep_renewing(self) -> None:
        if not self._is_renewing:
            self._is_renewing = True
            threading.Thread(target=self._renew, name="aspectkg-budgets", daemon=True).start()

    def _renew(self) -> None:
        while True:
            time.sleep(_RENEWAL_SECONDS)
            with self._lock:
                now = time.monotonic()
                self._paused_until = {k: t for k, t in self._paused_until.items() if t > now}
                self._is_renewing = bool(self._holding or self._paused_until)
                if not self._is_renewing:
                    return
            with suppress(RedisError):
                self._change(self._tell_all)

    def _tell_all(self, accounts: _Accounts) -> None:
        with self._lock:
            holding, paused = self._holding.copy(), list(self._paused_until)
        for token, limits in holding.items():
            for each in limits:
                account = accounts[each.name]
                # Checked once the account is watched, so a released slot is never taken again.
                if token in self._holding:
                    account.renew(token, accounts.now)
        self._tell_pauses(paused, accounts)

    def _tell_pauses(self, names: Iterable[str], accounts: _Accounts) -> None:
        for name in names:
            accounts[name].pause(accounts.now + self._paused_until.get(name, 0) - time.monotonic())
