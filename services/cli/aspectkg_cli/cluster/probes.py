"""A small HTTP server for a role's metrics and health."""

import socket
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from aspectkg.errors import AspectKGError
from aspectkg_gateway.access import Gate


def serve_probes(host: str, port: int, gate: Gate, is_ready: Callable[[], bool]) -> int:
    """Returns the port. As at the gateway, the metrics need a key if there are keys."""
    gate.require_safe(host)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = HTTPStatus.OK, b""
            if self.path == "/metrics":
                try:
                    gate.identify(self.headers.get("Authorization", ""))
                    body = generate_latest()
                except AspectKGError as error:
                    status = HTTPStatus(error.statuses.http)
            elif self.path == "/readyz":
                status = status if is_ready() else HTTPStatus.SERVICE_UNAVAILABLE
            elif self.path != "/healthz":
                status = HTTPStatus.NOT_FOUND
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.end_headers()
            self.wfile.write(body or status.phrase.encode())

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    server = Server((host, port), Handler)
    threading.Thread(target=server.serve_forever, name="aspectkg-probes", daemon=True).start()
    return server.server_port
