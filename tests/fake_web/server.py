"""One host: a threaded HTTP/1.1 server on a free loopback port."""

import select
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.fake_web.messages import Request

# Long enough for requests made at the same time to overlap.
LATENCY = 0.002


class Host(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, name, answer, end):
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.answer, self.end = name, answer, end
        self.address = f"127.0.0.1:{self.server_port}"
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def service(self, path):
        if path == "/robots.txt":
            return "robots"
        if self.name not in ("wikis", "wikidata", "commons"):
            return self.name
        return "sparql" if path == "/sparql" else "action" if path.endswith("/api.php") else "rest"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        host, (path, _, query) = self.server, self.path.partition("?")
        params = dict(parse_qsl(query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get_content_type() == "application/x-www-form-urlencoded":
            params |= dict(parse_qsl(body, keep_blank_values=True))
        elif self.headers.get_content_type() == "application/sparql-query":
            params["query"] = body
        request = Request(
            host.name, host.service(path), self.command, path, params, self.headers, self.connection
        )
        if len(self.path) > 8192:
            self.send_error(414)
            return
        reply = host.answer(request)
        time.sleep(LATENCY)
        try:
            self.send(request, reply)
        finally:
            host.end(request, reply)

    def do_POST(self):
        self.do_GET()

    def send(self, request, reply):
        headers = {"Content-Type": reply.kind, "Content-Length": len(reply.body), **reply.headers}
        head = f"HTTP/1.1 {reply.status} {self.responses[reply.status][0]}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + "\r\n"
        data = head.encode() + reply.body[: len(reply.body) // 2 if reply.fault else None]
        self.close_connection |= bool(reply.fault)
        if reply.fault == "stall":
            self.wfile.write(data)
            poll = select.poll()
            poll.register(self.connection, select.POLLIN)
            poll.poll()
            return
        # A client may act on a refusal's headers alone, so those wait as the last byte does.
        early = len(data) - 1 if reply.status == 200 and reply.kind.startswith("image/") else 0
        self.wfile.write(data[:early])
        self.server.end(request, reply)
        self.wfile.write(data[early:])

    def log_message(self, *_):
        pass
