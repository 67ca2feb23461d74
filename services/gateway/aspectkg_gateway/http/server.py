"""The ASGI application, and running it."""

import socket
from collections.abc import Callable
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from aspectkg.graph import Graph
from aspectkg.settings import Settings
from aspectkg_gateway.http.errors import add_error_handlers
from aspectkg_gateway.http.guard import Guard
from aspectkg_gateway.http.routes import router


def create_app(
    graph: Graph, settings: Settings, token: str, on_request: Callable[[], None]
) -> FastAPI:
    app = FastAPI(
        title="AspectKG",
        version=version("aspectkg"),
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.graph = graph
    app.state.token = token
    app.state.on_request = on_request
    app.include_router(router)
    app.add_middleware(Guard, max_body_bytes=settings.max_request_bytes)
    add_error_handlers(app)

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("/docs")

    @app.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    def ready() -> dict[str, str]:
        graph.jobs(limit=1)
        return {"status": "ok"}

    return app


def run(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10)
    uvicorn.Server(config).run([listener])
