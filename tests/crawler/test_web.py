import gzip
import json
import re
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from aspectkg.errors import InvalidInputError
from aspectkg.settings import Settings
from aspectkg_crawler.web import Fetcher, FetchError, Limits, LocalBudgets
from tests.crawler.test_web_support import (
    API,
    answer,
    drip,
    failure,
    get,
    stall,
    web_fixture,  # noqa: F401
)

MAXLAG = b'{"error": {"code": "maxlag", "info": "Waiting"}}'


@pytest.mark.parametrize("contact", ["", "me", "me@", "a@b.org\r\nX: y", "é@b.org", "https://"])
def test_a_contact_is_required(contact):
    with pytest.raises(InvalidInputError, match="--contact or ASPECTKG_CONTACT"):
        Fetcher(Settings(), contact, LocalBudgets())


def test_one_connection_serves_a_redirect_and_a_gzipped_page(web):
    page = answer(body=gzip.compress(b"page"), content_encoding="gzip")
    server = web.serve({"/w/a": answer(307, location="b%2Fc#top"), "/w/b%2Fc": page})
    reply = get(web.fetcher(), f"{server.url}/w/a?x=1", lambda r: r, params={"q": "é &"})
    assert (reply.url, reply.status, reply.content) == (f"{server.url}/w/b%2Fc", 200, b"page")
    first, second = server.calls
    assert first.path == "/w/a?x=1&q=%C3%A9+%26"
    assert first.peer == second.peer
    assert re.fullmatch(r"AspectKG/\S+ \(me@example.org\) httpx/\S+", second.headers["user-agent"])
    assert web.budgets.held == [API, API]


@pytest.mark.parametrize(
    "fault",
    [
        answer(500),
        answer(503),
        answer(429),
        answer(body=b"<html>"),
        answer(body=b"2", content_length=9, connection="close"),
        answer(body=gzip.compress(b"2")[:-4], content_encoding="gzip"),
        answer(body=MAXLAG),
        answer(body=b"2", mediawiki_api_error="maxlag"),
        lambda handler: setattr(handler, "close_connection", True),
        stall,
    ],
)
def test_a_passing_fault_is_tried_again(web, fault):
    server = web.serve({"/": [fault, answer(body=b"1")]})
    assert get(web.fetcher(), server.url, lambda r: json.loads(r.content), timeout=0.5) == 1


@pytest.mark.parametrize(
    ("status", "reason", "calls"),
    [(404, "missing", 1), (410, "missing", 1), (403, "broken", 1), (502, "failed", 4)],
)
def test_only_what_may_work_later_is_repeated(web, status, reason, calls):
    server = web.serve({"/": answer(status)})
    error = failure(web.fetcher(), server.url)
    assert (error.reason, error.status, len(server.calls)) == (reason, status, calls)


def test_waits_between_attempts_double(web, monkeypatch):
    waits = []
    monkeypatch.setattr("aspectkg_crawler.web.fetcher.sleep", lambda s, _: waits.append(s))

    def reject(reply):
        raise FetchError("failed", "No image.")

    error = failure(web.fetcher(fetch_backoff=2), web.serve({"/": answer()}).url, parse=reject)
    assert (str(error), waits) == ("No image.", [2, 4, 8])


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (answer(429, retry_after=7), 7),
        (answer(429), 60),
        (answer(429, retry_after="soon"), 60),
        (answer(body=MAXLAG, retry_after=9), 9),
        (
            lambda handler: handler.wfile.write(
                b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\nDate: Mon, 01 Jan 2001 00:00:00 GMT\r\n"
                b"Retry-After: Mon, 01 Jan 2001 00:00:30 GMT\r\n\r\n"
            ),
            30,
        ),
    ],
)
def test_a_refusal_pauses_every_budget_held(web, refusal, seconds):
    server = web.serve({"/": [refusal, answer()]})
    assert get(web.fetcher(), server.url, limits=[*API, Limits("action")]) == b"ok"
    assert web.budgets.pauses == {"api": seconds, "action": seconds}


def test_a_host_that_asks_for_a_day_is_left_alone_without_waiting(web):
    server, fetcher = web.serve({"/": answer(429, retry_after=86400)}), web.fetcher()
    assert "86,400 seconds" in str(failure(fetcher, server.url))
    assert failure(fetcher, f"{server.url}/other").reason == "failed"
    assert (server.paths, web.budgets.pauses) == (["/"], {})


def test_a_slow_call_pauses_only_the_budget_that_asks_for_it(web):
    server = web.serve({"/": lambda handler: (time.sleep(1.05), answer()(handler))})
    get(web.fetcher(), server.url, limits=[*API, Limits("action", pause_after_slow=5)])
    assert web.budgets.pauses == {"action": 5}


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_dripping_server_meets_the_deadline(web, start):
    fetcher = web.fetcher(download_timeout=0.2, fetch_attempts=1)
    assert "within 0.2 seconds" in str(failure(fetcher, web.serve({"/": drip(start)}).url))


def test_waiting_for_bandwidth_is_outside_the_deadline(web):
    server = web.serve({"/": answer(body=bytes(200_000))})
    slow = [Limits("media", bits_per_second=2e6)]
    began = time.monotonic()
    body = get(web.fetcher(), server.url, limits=slow, max_bytes=200_000, timeout=0.5)
    assert len(body) == 200_000
    assert time.monotonic() - began >= 0.8


@pytest.mark.parametrize(
    "large",
    [
        answer(body=b"", content_length=1001),
        answer(body=bytes(1001), content_length=None),
        answer(body=gzip.compress(bytes(1001)), content_encoding="gzip"),
    ],
)
def test_a_body_past_the_cap_is_refused_once(web, large):
    server = web.serve({"/": large})
    assert (failure(web.fetcher(), server.url).reason, len(server.calls)) == ("too_large", 1)


def test_a_compression_bomb_is_not_unpacked(web):
    bomb = answer(body=gzip.compress(bytes(30_000_000)), content_encoding="gzip")
    server, fetcher = web.serve({"/": bomb}), web.fetcher()
    tracemalloc.start()
    try:
        assert failure(fetcher, server.url, max_bytes=100_000).reason == "too_large"
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_form_follows_a_redirect_only_on_its_own_host(web):
    other = web.serve({})
    server = web.serve(
        {"/a": answer(307, location="/b"), "/b": answer(307, location=f"{other.url}/c")}
    )
    assert failure(web.fetcher(), f"{server.url}/a", data={"key": "s"}).reason == "refused"
    assert [(call.method, call.body) for call in server.calls] == [("POST", b"key=s")] * 2
    assert not other.calls


def test_a_redirect_loop_ends(web):
    server = web.serve({"/": answer(302, location="/")})
    assert failure(web.fetcher(), server.url).reason == "broken"


@pytest.mark.parametrize("reply", [stall, answer(429, retry_after=600), answer(500)])
def test_closing_ends_requests_and_waits(web, reply):
    server = web.serve({"/": reply})
    backoff = 0 if reply is stall else 600
    fetcher = web.fetcher(LocalBudgets(), fetch_backoff=backoff, download_timeout=600)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(failure, fetcher, server.url, limits=[Limits("one")]) for _ in "ab"]
        server.called.wait(10)
        fetcher.close()
        errors = [call.result(10) for call in calls]
    assert {(e.reason, str(e)) for e in errors} == {("failed", "The request was cancelled.")}


def test_closing_ends_a_name_lookup(web, monkeypatch):
    fetcher, over = web.fetcher(), threading.Event()
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: (fetcher.close(), over.wait()))
    assert "cancelled" in str(failure(fetcher, "http://slow.test"))
    over.set()


def test_fetches_are_counted_by_outcome_and_kind_of_host(web):
    def counts():
        labels = {"host_kind": "service"}
        samples = [("fetches_total", {"outcome": o}) for o in ("ok", "missing", "failed")]
        return [
            REGISTRY.get_sample_value(f"aspectkg_{name}", labels | more) or 0
            for name, more in [*samples, ("fetch_seconds_count", {})]
        ]

    server, before = web.serve({"/a": answer(body=b"1"), "/b": answer(404)}), counts()
    get(web.fetcher(), f"{server.url}/a")
    with pytest.raises(FetchError):
        get(web.fetcher(), f"{server.url}/b")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 0, 2]
