"""What every request must pass before its body is read, and the record that it leaves."""

import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.datastructures import Headers, MutableHeaders
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectkg import context
from aspectkg.errors import UNEXPECTED, AspectKGError, ForbiddenError
from aspectkg.metrics import count_request
from aspectkg.settings import Settings
from aspectkg_gateway.access import Caller, Gate, is_loopback
from aspectkg_gateway.http.bodies import Bodies
from aspectkg_gateway.http.errors import error_response

logger = logging.getLogger(__name__)

READ_ONLY: dict[str, object] = {"x-read-only": True}
"""As a route's `openapi_extra`, lets a read key call it. All but a GET otherwise need write."""

PAGE_FILES = "/page/"
_OPEN_PATHS = {"/", "/healthz", "/readyz", "/openapi.json", "/docs"}
_LONGEST_LOGGED = 1000


def _is_local(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        named_loopback = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
    return named_loopback and headers.get("origin") in (None, f"http://{host}", f"https://{host}")


class Guard:
    def __init__(
        self, app: ASGIApp, routes: Sequence[BaseRoute], settings: Settings, gate: Gate
    ) -> None:
        self._app = app
        self._routes = list(iter_route_contexts(routes))
        self._timeout = settings.request_timeout
        self._gate = gate
        self._bodies = Bodies(settings.max_request_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, started = Request(scope, receive), time.perf_counter()
        request.state.error, request.state.caller = None, None
        method = "GET" if request.method == "HEAD" else request.method
        route = self._route(method, scope["path"])
        status, crash = 0, None

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[context.REQUEST_ID_HEADER] = context.current().id
            await send(message)

        with context.handling(request.headers.get(context.REQUEST_ID_HEADER, ""), self._timeout):
            try:
                with self._admit(request, method, route) as request.state.caller:
                    async with self._bodies.reading(request) as bounded:
                        await self._app(scope, bounded, answer)
            except Exception as error:
                if not isinstance(error, AspectKGError):
                    crash, error = error, UNEXPECTED.to_exception()
                response = error_response(request, error)
                if not status:
                    await response(scope, receive, answer)
            name = (route and route.name) or "unknown"
            _record(request, name, status, time.perf_counter() - started, crash)

    def _route(self, method: str, path: str) -> RouteContext | None:
        for route in self._routes:
            if method in (route.methods or ()) and route.path_regex.match(path):
                return route
        return None

    def _admit(
        self, request: Request, method: str, route: RouteContext | None
    ) -> AbstractContextManager[Caller | None]:
        # A browser would carry a web page's requests to loopback, but it has no key to send.
        if not self._gate.keyed and not _is_local(request.headers):
            raise ForbiddenError("This server answers only to a loopback Host and its own Origin.")
        authorization, path = request.headers.get("authorization", ""), request.scope["path"]
        if method == "GET" and (path in _OPEN_PATHS or path.startswith(PAGE_FILES)):
            return nullcontext()
        if method == "GET" and path == "/metrics":
            # They matter most when the server is full.
            return nullcontext(self._gate.identify(authorization))
        marks = getattr(route, "openapi_extra", None) or {}
        reads = method == "GET" or READ_ONLY.items() <= marks.items()
        return self._gate.admit(authorization, writes=not reads)


def _record(
    request: Request, route: str, status: int, seconds: float, crash: Exception | None
) -> None:
    error, caller = request.state.error, request.state.caller
    count_request("http", route, error.code if error else "ok", seconds)
    if error:
        fields = {"route": route, "status": status, "code": error.code}
        logger.log(
            logging.ERROR if crash or status >= 500 else logging.INFO,
            error.message[:_LONGEST_LOGGED],
            extra=fields | {"seconds": round(seconds, 4), "key": caller.name if caller else ""},
            exc_info=crash,
        )
