"""Connections that go only to checked addresses and keep to the request's deadline."""

import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from aspectkg.errors import InvalidInputError
from aspectkg_crawler.web.addresses import AddressGuard, endpoint
from aspectkg_crawler.web.deadline import POLL_SECONDS, current_deadline
from aspectkg_crawler.web.replies import FetchError

_KEEP_ALIVE_SECONDS = 20
# So that one dead address, such as IPv6 with no route, leaves time for the host's others.
_SECONDS_PER_ADDRESS = 4
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
NETWORK_ERRORS = (
    OSError,
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
)


class Network:
    """Pools of kept-alive connections. A name is resolved once for each connection, which then
    goes to the address that was checked; `Host` and TLS still use the name.

    `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` are honoured for http(s) proxies, and
    so are `SSL_CERT_FILE` and `SSL_CERT_DIR`; `localhost` is never proxied. The proxy may have a
    private address. A target is still refused if it is, or resolves here to, a private address.
    But the proxy resolves the name again and is also given names that only it can resolve, so
    behind a proxy its own rules have to keep requests out of the network that it can reach.
    """

    def __init__(self, guard: AddressGuard) -> None:
        self._guard = guard
        pool = partial(
            httpcore.ConnectionPool,
            ssl_context=httpx.create_ssl_context(),
            max_connections=None,
            keepalive_expiry=_KEEP_ALIVE_SECONDS,
        )
        self._direct = pool(network_backend=_Backend(guard.resolve))
        proxies = getproxies()
        self._proxied = {
            scheme: pool(proxy=_proxy(address), network_backend=_Backend(lambda host, _: [host]))
            for scheme in ("http", "https")
            if (address := proxies.get(scheme) or proxies.get("all"))
        }
        self._lock = threading.Lock()
        self._users = 0
        self._closed = False

    @contextmanager
    def open(self, request: httpx.Request) -> Iterator[httpcore.Response]:
        """Send one request, within a running deadline. The body is left to be read."""
        url = request.url
        with self._lock:
            self._users += 1
        try:
            message = httpcore.Request(
                request.method,
                httpcore.URL(
                    scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
                ),
                headers=request.headers.raw,
                content=request.content,
            )
            with closing(self._pool(url).handle_request(message)) as response:
                yield response
        except NETWORK_ERRORS as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise FetchError("failed", f"The connection to {url.host} failed: {cause}.") from error
        finally:
            with self._lock:
                self._users -= 1
                self._close_if_done()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._close_if_done()

    def _close_if_done(self) -> None:
        # A socket must not be closed under a thread that reads it.
        if self._closed and not self._users:
            for pool in (self._direct, *self._proxied.values()):
                pool.close()

    def _pool(self, url: httpx.URL) -> httpcore.ConnectionPool:
        host, port = endpoint(url)
        proxied = self._proxied.get(url.scheme)
        if proxied is None or host in _THIS_MACHINE or proxy_bypass(f"{host}:{port}"):
            return self._direct
        self._guard.check_for_proxy(host, port)
        return proxied


def _proxy(address: str) -> httpcore.Proxy:
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme == "http":
            return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth)
        if proxy.url.scheme == "https":
            context = httpx.create_ssl_context()
            return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth, ssl_context=context)
    raise InvalidInputError("HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must name an http(s) proxy.")


class _Backend(httpcore.NetworkBackend):
    def __init__(self, resolve: Callable[[str, int], list[str]]) -> None:
        self._resolve = resolve

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.NetworkStream:
        deadline, connect = current_deadline.get(), httpcore.SyncBackend().connect_tcp
        *others, last = self._resolve(host, port)
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return _Stream(partial(connect, address, port, _SECONDS_PER_ADDRESS))
        return _Stream(partial(connect, last, port, deadline.left()))


class _Stream(httpcore.NetworkStream):
    """httpcore's timeouts start anew with each byte, so a dripping server never trips them."""

    def __init__(self, connect: Callable[[], httpcore.NetworkStream]) -> None:
        self._inner = current_deadline.get().call(connect, discard=lambda late: late.close())

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        deadline = current_deadline.get()
        while True:
            with suppress(httpcore.ReadTimeout):
                return self._inner.read(max_bytes, min(POLL_SECONDS, deadline.left()))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # Requests are small enough for the socket's buffer, so this does not wait on the server.
        self._inner.write(buffer, current_deadline.get().left())

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        try:
            left = current_deadline.get().left()
        except FetchError:
            self.close()
            raise
        return _Stream(partial(self._inner.start_tls, ssl_context, server_hostname, left))

    def close(self) -> None:
        self._inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)
