import socket
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import uvicorn

from aspectkg.settings import Settings
from aspectkg_gateway.access import Gate
from aspectkg_gateway.http import server


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("It never happened.")


def metric(http, name, **options):
    lines = http.get("/metrics", **options).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@contextmanager
def gateway(graph, ready=lambda: None, extend=lambda app: None, **settings):
    """A server on a thread, which starts at once because it loads no model."""
    settings = Settings(**settings)
    app = server.create_app(graph, settings, Gate(settings), lambda: None, ready)
    extend(app)
    running = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    listener = server.listen("127.0.0.1", 0)
    address = listener.getsockname()
    url = f"http://127.0.0.1:{address[1]}"
    thread = threading.Thread(target=running.run, args=([listener],))
    thread.start()
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as http:
            yield SimpleNamespace(url=url, address=address, http=http)
    finally:
        running.should_exit = True
        thread.join()


def begin_post(address, path, length, key="", tls=None):
    """A connection on which the headers are sent, and none of the body."""
    connection = socket.create_connection(address, timeout=30)
    if tls:
        connection = tls.wrap_socket(connection, server_hostname="graph.test")
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n".encode()
    )
    return connection


def status_of(connection):
    return int(connection.recv(4096).split()[1])
