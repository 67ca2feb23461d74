"""Who may call the gateway, and how much, whatever the transport."""

import ipaddress
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import Gauge

from aspectkg.errors import ForbiddenError, InvalidInputError, OverloadedError, UnauthenticatedError
from aspectkg.jobs import JobRequest
from aspectkg.names import hashed
from aspectkg.settings import Settings
from aspectkg_gateway.keys import KeyFile

# A local program may send all its requests at once. Those past the threads wait their turn.
KEYLESS_CONCURRENT_REQUESTS = 1024

_IN_FLIGHT = Gauge("aspectkg_requests_in_flight", "Requests admitted and not yet answered.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Caller:
    name: str = ""
    """Its key's name, if it showed one."""
    may_write: bool = True
    may_name: Callable[[str], bool] = lambda _: False
    """Which of the server's files it may give to a job."""

    def require_may_submit(self, request: JobRequest) -> None:
        if not request.upload and not all(map(self.may_name, request.files())):
            raise ForbiddenError(
                "A remote caller can't name files on the server. "
                "Upload them, or put them in its ASPECTKG_SOURCES_FOLDER."
            )


class Gate:
    def __init__(self, settings: Settings, local_token: str = "") -> None:
        self._keys = KeyFile(settings.api_keys_file) if settings.api_keys_file else None
        self._local = hashed(local_token) if local_token else None
        self._shares = settings.shares
        self._rate = settings.requests_per_second
        chosen = self.keyed or "max_concurrent_requests" in settings.model_fields_set
        self.capacity = settings.max_concurrent_requests if chosen else KEYLESS_CONCURRENT_REQUESTS
        self.retry_after = math.ceil(1 / self._rate)
        """Whole seconds after which a refused key has a request to spend again."""
        self._counting = threading.Lock()
        self._in_flight = 0
        self._buckets: dict[str, tuple[float, float]] = {}

    @property
    def keyed(self) -> bool:
        """Decided by the setting alone, so nothing that befalls the file opens the server."""
        return self._keys is not None

    def require_safe(self, host: str) -> None:
        if not is_loopback(host) and not (self._keys and self._keys.current()):
            raise InvalidInputError(
                f"Listening on {host!r}, beyond loopback, needs a key. "
                "Set ASPECTKG_API_KEYS_FILE and run `aspectkg keys add`."
            )

    def identify(self, authorization: str) -> Caller:
        """Checks the key, and counts nothing against the limits."""
        scheme, _, secret = authorization.strip().partition(" ")
        # Hashes are compared, so the time that it takes tells nothing of a key.
        shown = hashed(secret.strip()) if scheme.lower() == "bearer" and secret else ""
        if shown == self._local:
            return Caller(may_name=lambda _: True)
        if self._keys is None:
            return Caller(may_name=self._shares)
        if key := self._keys.current().get(shown):
            return Caller(key.name, may_write=key.scope == "write", may_name=self._shares)
        raise UnauthenticatedError(
            "The API key is unknown or was revoked."
            if shown
            else "This server needs a key: set ASPECTKG_API_KEY, or send Authorization: Bearer KEY."
        )

    @contextmanager
    def admit(self, authorization: str, *, writes: bool) -> Iterator[Caller]:
        """Holds one of the places for requests. It refuses at once, and never waits."""
        caller = self.identify(authorization)
        if writes and not caller.may_write:
            raise ForbiddenError(f"The key {caller.name!r} may only read; this needs a write key.")
        with self._counting:
            if self._in_flight >= self.capacity:
                raise OverloadedError(
                    f"The server is busy with {self.capacity:,} requests "
                    "(ASPECTKG_MAX_CONCURRENT_REQUESTS). Try again shortly."
                )
            if caller.name:
                self._spend(caller.name)
            self._in_flight += 1
        try:
            with _IN_FLIGHT.track_inprogress():
                yield caller
        finally:
            with self._counting:
                self._in_flight -= 1

    def _spend(self, name: str) -> None:
        """A token bucket that holds one second's worth."""
        now, burst = time.monotonic(), max(self._rate, 1)
        left, then = self._buckets.get(name, (burst, now))
        left = min(burst, left + (now - then) * self._rate)
        if left < 1:
            raise OverloadedError(
                f"The key {name!r} is over its {self._rate:g} requests a second "
                "(ASPECTKG_REQUESTS_PER_SECOND)."
            )
        self._buckets[name] = (left - 1, now)
