"""`aspectkg serve`: an embedded graph behind HTTP and gRPC."""

import re
import secrets
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from aspectkg import logs
from aspectkg.errors import UnavailableError, needs_extra
from aspectkg.settings import Settings, load_settings
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
)
from aspectkg_cli.output import print_json, say
from aspectkg_cli.ownership import Ownership
from aspectkg_cli.wiring import DATABASE_FILE, Embedded, graph_folder


def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs API keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    grpc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also serve gRPC, on this port.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    as_json: JsonOption = False,
) -> None:

    def announce(url: str, grpc_port: int | None) -> None:
        say(f"Serving {graph} at {url}, where its page is; the API is described at {url}/docs")
        if grpc_port:
            say(f"gRPC is on port {grpc_port}.")
        if as_json:
            print_json({"url": url, "grpc_port": grpc_port})

    if not (graph.expanduser() / DATABASE_FILE).exists():
        say(f"There is no graph at {graph}, so an empty one is made.")
    # uvicorn raises the signal again when it has stopped, and the graph must still be closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    _serve(graph, host, port, grpc_port, announce)


def _serve(
    target: Path,
    host: str,
    port: int,
    grpc_port: int | None,
    on_ready: Callable[[str, int | None], None],
) -> None:
    with needs_extra():
        from aspectkg_gateway import serving
        from aspectkg_gateway.access import Gate
        from aspectkg_gateway.http import server

    settings, token = load_settings(), secrets.token_urlsafe()
    logs.configure("serve", settings)
    gate = Gate(settings, token)
    gate.require_safe(host)
    certificate = _own_certificate(settings) if server.tls_context(settings) else ""
    folder = graph_folder(target, create=True)
    if running := Ownership(folder).server():
        raise UnavailableError(f"{running} already serves this graph at {running.url}.")
    embedded = Embedded.shared(folder, settings)

    with embedded.application as application:
        embedded.claim()
        with server.listen(host, port) as listener:
            # Commands that forward to this address wait in its queue until the model has loaded.
            url = _local_url("https" if certificate else "http", listener)
            models = embedded.services.embedder.models() | {"objects": settings.detection_model}
            embedded.ownership.announce(url, token, models, certificate)
            application.warm_up()
            # The models' libraries have added handlers of their own by now.
            logs.configure("serve", settings)
            embedded.preparer.start()
            serving.serve(
                application,
                embedded.settings,
                gate,
                listener,
                grpc_port,
                embedded.preparer.note_request,
                partial(on_ready, url),
            )


def _local_url(scheme: str, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _own_certificate(settings: Settings) -> str:
    """Without its issuers, who vouch for other servers too."""
    chain = Path(settings.require("tls_certificate")).read_text("ascii", errors="ignore")
    return str(re.findall(r"-+BEGIN [A-Z0-9 ]*CERTIFICATE-+[^-]+-+END [^-]+-+", chain)[0])
