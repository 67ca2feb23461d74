"""Scripted loopback servers, and a resolver that knows no other machine."""

import os
import socket
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from aspectkg.settings import Settings
from aspectkg_crawler.web import Fetcher, FetchError, Limits, LocalBudgets

API = [Limits("api", concurrency=4)]


def answer(status=200, body=b"ok", **headers):
    def send(handler):
        handler.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            if value is not None:
                handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body)

    return send


def drip(start):
    def send(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.01)

    return send


def stall(handler):
    handler.rfile.read(1)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.calls.append(
            SimpleNamespace(
                method=self.command,
                path=self.path,
                headers=self.headers,
                body=body,
                peer=self.client_address,
                at=time.monotonic(),
            )
        )
        self.server.called.set()
        script = self.server.routes.get(self.path.split("?")[0], [answer(404)])
        (script.pop(0) if len(script) > 1 else script[0])(self)

    do_GET = do_POST = do_CONNECT = respond  # noqa: N815

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Gives a path's answers in turn, and then the last one again."""

    def __init__(self, routes, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes = {path: s if isinstance(s, list) else [s] for path, s in routes.items()}
        self.calls, self.called = [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    @property
    def paths(self):
        return [call.path for call in self.calls]


class RecordingBudgets(LocalBudgets):
    """Notes pauses in place of making them."""

    def __init__(self):
        super().__init__()
        self.held, self.pauses = [], {}

    def hold(self, limits, stop):
        self.held.append(list(limits))
        return super().hold(limits, stop)

    def pause(self, name, seconds):
        self.pauses[name] = seconds


class Web:
    def __init__(self, stack):
        self.stack = stack
        self.budgets = RecordingBudgets()
        self.lookups = []

    def serve(self, routes, tls=None):
        server = self.stack.enter_context(Server(routes, tls))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.stack.callback(server.shutdown)
        return server

    def fetcher(self, budgets=None, **settings):
        quick = {"fetch_backoff": 0, "third_party_calls_per_minute": 60_000}
        chosen = Settings(**{"allowed_hosts": ("127.0.0.1",), **quick, **settings})
        fetcher = Fetcher(chosen, "me@example.org", budgets or self.budgets)
        self.stack.callback(fetcher.close)
        return fetcher


@pytest.fixture(name="web")
def web_fixture(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    with ExitStack() as stack:
        web = Web(stack)

        def loopback_only(host, *args, **kwargs):
            web.lookups.append(host)
            if host != "127.0.0.1" and not host.endswith((".test", ".wikipedia.org")):
                raise socket.gaierror("Name or service not known")
            return resolve("127.0.0.1", *args, **kwargs)

        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
        yield web


def get(fetcher, url, parse=lambda reply: reply.content, **options):
    return fetcher.get(url, parse, **{"limits": API, "max_bytes": 1000, **options})


def failure(fetcher, url, **options):
    with pytest.raises(FetchError) as raised:
        get(fetcher, url, **options)
    return raised.value
