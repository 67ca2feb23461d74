"""One request from start to end: budgets, redirects, refusals and further attempts."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, TypeVar

import httpx
from prometheus_client import Counter, Histogram

from aspectkg.errors import InvalidInputError
from aspectkg.metrics import SECONDS
from aspectkg.settings import Settings
from aspectkg_crawler.web.addresses import (
    AddressGuard,
    HostList,
    checked_url,
    endpoint,
    is_wikimedia,
)
from aspectkg_crawler.web.budgets import Budgets, Limits
from aspectkg_crawler.web.deadline import Deadline, check_running, sleep
from aspectkg_crawler.web.network import NETWORK_ERRORS, Network
from aspectkg_crawler.web.replies import (
    FetchError,
    Reply,
    asked_pause,
    declared_size,
    is_lagged,
    read_body,
    status_error,
)
from aspectkg_crawler.web.robots import AGENT, MAX_ROBOTS_BYTES, Robots, check_opt_out

T = TypeVar("T")

_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_SLOW_SECONDS = 1
_LONGEST_PAUSE = 1200
# One picture from a third party is not worth holding up a build for.
_LONGEST_THIRD_PARTY_PAUSE = 120
_THIRD_PARTY_CONCURRENCY = 2
_SHORT_BODY_BYTES = 16 * 1024
_CONTACT = re.compile(r"[^\s@]@[^\s@.]+\.[^\s@]|https?://[^\s/]")
# Any other header may be a credential, and is for the first host alone.
_PUBLIC_HEADERS = ("accept", "accept-encoding", "accept-language", "user-agent")

_FETCHES = Counter("aspectkg_fetches", "Requests to the web.", ["host_kind", "outcome"])
_FETCH_SECONDS = Histogram(
    "aspectkg_fetch_seconds", "A request's time on the network.", ["host_kind"], buckets=SECONDS
)


class Fetcher:
    """Thread-safe. `Network` says how proxies are used."""

    def __init__(self, settings: Settings, contact: str, budgets: Budgets) -> None:
        self._headers = {"User-Agent": _user_agent(contact), "Accept-Encoding": "gzip"}
        self._settings = settings
        self._budgets = budgets
        self._media_hosts = HostList(settings.media_hosts)
        self._network = Network(AddressGuard(settings))
        self._robots = Robots(self._download_robots)
        self._stop = threading.Event()
        self._away_until: dict[bytes, float] = {}

    def get(
        self,
        url: str,
        parse: Callable[[Reply], T],
        *,
        limits: Sequence[Limits] = (),
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        data: Mapping[str, Any] | None = None,
        max_bytes: int,
        timeout: float | None = None,
    ) -> T:
        """Fetch `url`, or post `data` to it as a form, and return what `parse` makes of the reply.

        Each hop holds all of `limits`. With none, the host is a third party, which has its own
        budget and whose robots.txt and opt-outs are obeyed. `timeout` is for each attempt.
        `parse` asks for another attempt by raising `ValueError` or `FetchError("failed")`.
        """
        target = checked_url(url)
        request = httpx.Request(
            "GET" if data is None else "POST",
            target.copy_merge_params(params) if params else target,
            headers={"Accept": "*/*"},
            data=data,
        )
        request.headers.update(headers)
        request.headers.update(self._headers)

        def attempt() -> T:
            reply = self._follow(request, limits, max_bytes, timeout)
            try:
                return parse(reply)
            except ValueError as error:
                message = f"{target.host} sent something unexpected: {error}"
                raise FetchError("failed", message, reply.status) from error

        for earlier in range(self._settings.fetch_attempts - 1):
            try:
                return attempt()
            except FetchError as error:
                if error.reason != "failed" or _is_hopeless(error):
                    raise
            sleep(self._settings.fetch_backoff * 2**earlier, self._stop)
        return attempt()

    def close(self) -> None:
        """Also ends the waits and requests of other threads, which raise `FetchError`."""
        self._stop.set()
        self._network.close()

    def _download_robots(self, url: httpx.URL) -> bytes:
        request = httpx.Request("GET", url, headers=self._headers)
        return self._follow(request, (), MAX_ROBOTS_BYTES, None, is_robots=True).content

    def _follow(
        self,
        request: httpx.Request,
        limits: Sequence[Limits],
        max_bytes: int,
        timeout: float | None,
        is_robots: bool = False,
    ) -> Reply:
        first = request.url
        deadline = Deadline(timeout or self._settings.download_timeout, self._stop)
        for _ in range(_MAX_REDIRECTS + 1):
            check_running(self._stop)
            url = request.url
            if (away := self._away_until.get(url.netloc, 0) - time.monotonic()) > 0:
                raise _SentAwayError(url.host, away)
            is_third_party = not limits or not self._is_same_operator(first, url)
            held = [self._host_limits(url, is_robots)] if is_third_party else limits
            with self._budgets.hold(held, self._stop):
                used = deadline.used
                try:
                    with _counted(self._host_kind(url, is_third_party, is_robots), deadline):
                        reply = self._send(
                            request, held, deadline, max_bytes, is_third_party, is_robots
                        )
                finally:
                    for each in held:
                        if each.pause_after_slow and deadline.used - used > _SLOW_SECONDS:
                            self._budgets.pause(each.name, each.pause_after_slow)
            if not _is_redirect(reply):
                return reply
            request = _redirected(request, reply)
        raise FetchError("broken", f"{first.host} redirects more than {_MAX_REDIRECTS} times.")

    def _is_same_operator(self, first: httpx.URL, url: httpx.URL) -> bool:
        return (
            url.netloc == first.netloc
            or (is_wikimedia(first.host) and is_wikimedia(url.host))
            or self._media_hosts.has(*endpoint(url))
        )

    def _host_kind(self, url: httpx.URL, is_third_party: bool, is_robots: bool) -> str:
        """One of a few labels, since the web has no end of host names."""
        if is_third_party:
            return "robots" if is_robots else "third_party"
        if self._media_hosts.has(*endpoint(url)):
            return "media"
        return "wikimedia" if is_wikimedia(url.host) else "service"

    def _host_limits(self, url: httpx.URL, is_robots: bool) -> Limits:
        per_minute = self._settings.third_party_calls_per_minute
        if not is_robots and (crawl_delay := self._robots.admit(url)):
            per_minute = min(per_minute, 60 / crawl_delay)
        return Limits(f"host {url.netloc.decode()}", per_minute, _THIRD_PARTY_CONCURRENCY)

    def _send(
        self,
        request: httpx.Request,
        limits: Sequence[Limits],
        deadline: Deadline,
        max_bytes: int,
        is_third_party: bool,
        is_robots: bool,
    ) -> Reply:
        """One hop, which ends in a success or a redirect."""
        url = request.url
        with deadline.running(), self._network.open(request) as response:
            reply = Reply(str(url), response.status, httpx.Headers(response.headers), b"")
            chunks = self._paced(response.iter_stream(), limits, deadline)
            is_success = 200 <= reply.status < 300 or reply.status == 304
            if is_success:
                if is_third_party and not is_robots:
                    check_opt_out(reply.headers, url.host)
                if not is_lagged(reply):
                    reply.content = read_body(reply.headers, chunks, max_bytes, cut=is_robots)
                if not is_lagged(reply):
                    return reply
                error = FetchError("failed", f"{url.host} is overloaded (maxlag).", reply.status)
            else:
                error = status_error(reply.status, url.host)
            if error.reason == "failed":
                self._back_off(url, reply, limits, is_third_party)
            _skip_short_body(reply, chunks)
        if _is_redirect(reply):
            return reply
        raise error

    def _paced(
        self, chunks: Iterable[bytes], limits: Sequence[Limits], deadline: Deadline
    ) -> Iterator[bytes]:
        for chunk in chunks:
            waits = [self._budgets.charge(one, len(chunk)) for one in limits if one.bits_per_second]
            deadline.rest(max(waits, default=0))
            yield chunk

    def _back_off(
        self, url: httpx.URL, reply: Reply, limits: Sequence[Limits], is_third_party: bool
    ) -> None:
        seconds = asked_pause(reply)
        if seconds > (_LONGEST_THIRD_PARTY_PAUSE if is_third_party else _LONGEST_PAUSE):
            # Pausing the budget would hang the build, so calls to this host fail until then.
            self._away_until[url.netloc] = time.monotonic() + seconds
            raise _SentAwayError(url.host, seconds, reply.status)
        for each in limits:
            self._budgets.pause(each.name, seconds)


class _SentAwayError(FetchError):
    def __init__(self, host: str, seconds: float, status: int | None = None) -> None:
        super().__init__("failed", f"{host} asks for no calls for {seconds:,.0f} seconds.", status)


@contextmanager
def _counted(host_kind: str, deadline: Deadline) -> Iterator[None]:
    used, outcome = deadline.used, "failed"
    try:
        yield
        outcome = "ok"
    except FetchError as error:
        outcome = "throttled" if error.status == 429 else error.reason
        raise
    finally:
        _FETCHES.labels(host_kind, outcome).inc()
        _FETCH_SECONDS.labels(host_kind).observe(deadline.used - used)


def _is_hopeless(error: FetchError) -> bool:
    return isinstance(error, _SentAwayError) or isinstance(error.__cause__, _SentAwayError)


def _user_agent(contact: str) -> str:
    contact = contact.strip()
    if not (contact.isascii() and contact.isprintable() and _CONTACT.search(contact)):
        raise InvalidInputError(
            "Sites ask who is calling: give your e-mail address or web page, in ASCII and on one "
            "line, with --contact or ASPECTKG_CONTACT."
        )
    return f"{AGENT}/{version('aspectkg')} ({contact}) httpx/{httpx.__version__}"


def _is_redirect(reply: Reply) -> bool:
    return reply.status in _REDIRECTS and "location" in reply.headers


def _skip_short_body(reply: Reply, chunks: Iterable[bytes]) -> None:
    """A connection can be used again only once its body has been read."""
    size = declared_size(reply.headers)
    if size is not None and size <= _SHORT_BODY_BYTES:
        with suppress(FetchError, *NETWORK_ERRORS):
            read_body(reply.headers, chunks, _SHORT_BODY_BYTES, cut=True)


def _redirected(request: httpx.Request, reply: Reply) -> httpx.Request:
    old, new = request.url, checked_url(reply.headers["location"], request.url)
    is_trusted = new.netloc == old.netloc and new.scheme in (old.scheme, "https")
    if request.method == "POST" and reply.status in (307, 308):
        if not is_trusted:
            raise FetchError("refused", f"A form for {old.host} is not passed on to {new}.")
        return httpx.Request("POST", new, headers=request.headers, content=request.content)
    headers = {
        name: value
        for name, value in request.headers.items()
        if name in _PUBLIC_HEADERS or (is_trusted and not name.startswith("content-"))
    }
    return httpx.Request("GET", new, headers=headers)
