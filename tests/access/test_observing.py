import json
import logging
import os
import subprocess
import sys

from aspectkg import context
from tests.access.support import gateway, metric

PROGRAM = """
import logging, sys, threading, warnings
from aspectkg import context, logs

library = logging.getLogger("library")
library.addHandler(logging.StreamHandler())
library.propagate = False
logs.configure("kg")
text = sys.argv[1]
with context.handling("abc"):
    logging.getLogger("aspectkg_kg").info("A\\nb %s", text, extra={"n": 1, "in": {"a": [text]}})
library.info("Too chatty.")
library.warning(text)
warnings.warn(text)
thread = threading.Thread(target=lambda: {}[text])
thread.start()
thread.join()
raise ValueError(text)
"""


def test_every_line_is_json_and_holds_no_secret():
    environment = {
        "ASPECTKG_SERVICE_SECRET": 'hush1,hu"sh\\2',
        "ASPECTKG_QDRANT_API_KEY": "hush3",
        "ASPECTKG_DATABASE_URL": "postgresql://kg:hush%404@db.test/kg",
        "AWS_SECRET_ACCESS_KEY": "hush5",
    }
    text = 'kept hush1 hu"sh\\2 hush3 hush@4 hush5 redis://:hush6@cache.test akg_hush7 Bearer hush8'
    log = subprocess.run(
        [sys.executable, "-c", PROGRAM, text],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    ).stderr
    ours, library, warning, in_thread, in_main = map(json.loads, log.splitlines())
    assert "hush" not in log and 'hu\\"sh' not in log
    assert ours.items() >= {"level": "info", "role": "kg", "request_id": "abc", "n": 1}.items()
    assert "kept" in ours["in"]["a"][0] and "@cache.test" in library["message"]
    assert "UserWarning" in warning["message"]
    assert "KeyError" in in_thread["exception"] and "ValueError" in in_main["exception"]


def add_routes(app):
    @app.get("/v1/context")
    def seen():
        return [context.current().id, context.current().seconds_left()]

    @app.get("/v1/crash")
    def crash():
        raise RuntimeError("a private detail")


def test_a_request_has_an_id_and_a_deadline(graph):
    with gateway(graph, extend=add_routes, request_timeout=50) as served:
        for given, kept in (("trace-1", True), ("a b\t<c>", False)):
            answer = served.http.get("/v1/context", headers={"X-Request-Id": given})
            seen, left = answer.json()
            assert seen == answer.headers["x-request-id"] and (seen == given) == kept
            assert 0 < left <= 50


def test_failures_are_logged_once_and_counted_by_route(graph, caplog):
    caplog.set_level(logging.INFO, "aspectkg_gateway")
    missing = 'aspectkg_requests_total{code="not_found",method="image",protocol="http"}'
    with gateway(graph, extend=add_routes) as served:
        http = served.http
        before = metric(http, missing)
        for path in ("/v1/stats", "/v1/images/users-text", "/users-text"):
            http.get(path)
        crashed = http.get("/v1/crash")
        assert (crashed.status_code, crashed.json()["error"]["code"]) == (500, "internal")
        assert "private" not in crashed.text and crashed.headers["x-request-id"]
        assert metric(http, missing) == before + 1
        assert "users-text" not in http.get("/metrics").text
    lines = [(r.route, r.status, bool(r.exc_info)) for r in caplog.records if hasattr(r, "route")]
    assert lines == [("image", 404, False), ("unknown", 404, False), ("crash", 500, True)]
