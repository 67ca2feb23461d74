"""The ASGI application, and running it."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from aspectkg.errors import InvalidInputError, UnavailableError
from aspectkg.graph import Graph
from aspectkg.settings import Settings
from aspectkg_gateway.access import Gate
from aspectkg_gateway.http import (
    attribute_routes,
    browsing_routes,
    classify_routes,
    object_routes,
    page_routes,
    similarity_routes,
    stored_routes,
)
from aspectkg_gateway.http.errors import add_error_handlers
from aspectkg_gateway.http.guard import Guard
from aspectkg_gateway.http.routes import router

# Within the 30 seconds that Kubernetes gives by default.
_DRAIN_SECONDS = 20


def create_app(
    graph: Graph,
    settings: Settings,
    gate: Gate,
    on_request: Callable[[], None],
    ready: Callable[[], object],
) -> FastAPI:
    """`ready` raises an `AspectKGError` while the graph can't be served."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = settings.max_concurrent_requests
        yield

    app = FastAPI(
        title="AspectKG",
        version=version("aspectkg"),
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
    )
    app.state.graph = graph
    app.state.gate = gate
    app.state.on_request = on_request
    app.include_router(router)
    app.include_router(attribute_routes.router)
    app.include_router(classify_routes.router)
    app.include_router(browsing_routes.router)
    app.include_router(page_routes.router)
    app.include_router(object_routes.router)
    app.include_router(similarity_routes.router)
    app.include_router(stored_routes.router)
    app.add_middleware(Guard, routes=app.routes, settings=settings, gate=gate)
    add_error_handlers(app)
    checking: asyncio.Task[object] | None = None

    @app.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz", name="ready")
    async def readiness() -> dict[str, str]:
        # Anyone may ask, so callers share one check, on a thread that no request can take.
        nonlocal checking
        if checking is None or checking.done():
            checking = asyncio.create_task(asyncio.to_thread(ready))
        await asyncio.shield(checking)
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        text = await asyncio.to_thread(generate_latest)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.tls_certificate or settings.tls_key):
        return None
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # With no password given, OpenSSL would ask for one on the terminal.
        tls.load_cert_chain(settings.require("tls_certificate"), settings.require("tls_key"), "")
    except OSError as error:
        raise InvalidInputError(
            "ASPECTKG_TLS_CERTIFICATE and ASPECTKG_TLS_KEY must be the PEM files of a certificate "
            f"and its unencrypted key: {error.strerror}."
        ) from None
    return tls


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise UnavailableError(
            f"Can't listen on port {port} of {host}: {error.strerror}."
        ) from None


def run(app: FastAPI, listener: socket.socket, settings: Settings) -> None:
    """On SIGTERM or SIGINT it finishes the requests in hand, and then raises the signal again."""
    app.state.gate.require_safe(listener.getsockname()[0])
    tls = tls_context(settings)
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    uvicorn.Server(config).run([listener])
