"""Runs the HTTP and gRPC servers of one graph side by side."""

import gc
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from aspectkg.graph import Graph
from aspectkg.readiness import Readiness
from aspectkg.settings import Settings
from aspectkg_gateway.access import Gate
from aspectkg_gateway.http import server as http


def serve(
    graph: Graph,
    settings: Settings,
    gate: Gate,
    listener: socket.socket,
    grpc_port: int | None,
    on_request: Callable[[], None] = lambda: None,
    on_ready: Callable[[int | None], None] = lambda _: None,
) -> None:
    """Ready means that SQL answers: without any other service, most requests still work."""
    ready = partial(graph.jobs, limit=1)
    app = http.create_app(graph, settings, gate, on_request, ready)
    with ExitStack() as stack:
        if grpc_port is not None:
            from aspectkg_gateway import rpc

            host = listener.getsockname()[0]
            gate.require_safe(host)
            server = rpc.create_server(graph, settings, gate, on_request)
            grpc_port = server.start(
                host, grpc_port, settings if http.tls_context(settings) else None
            )
            stack.callback(lambda: server.stop().wait())
            stack.enter_context(Readiness().following(ready, server.set_ready))
        gc.freeze()  # A request would otherwise wait for collections that walk all of torch.
        on_ready(grpc_port)
        http.run(app, listener, settings)
