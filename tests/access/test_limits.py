import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

import aspectkg
from aspectkg.errors import OutageError, OverloadedError
from aspectkg.settings import MIB
from tests.access.support import bearer, begin_post, gateway, metric, status_of, wait_until

IN_FLIGHT = "aspectkg_requests_in_flight"
REFUSED = 'aspectkg_requests_total{code="overloaded",method="stats",protocol="http"}'


def test_each_key_has_its_own_rate(graph, keys):
    with gateway(graph, api_keys_file=keys.file, requests_per_second=0.01) as served:
        first, second, other = (
            served.http.get("/v1/stats", headers=bearer(key))
            for key in (keys.read, keys.read, keys.write)
        )
        assert [answer.status_code for answer in (first, second, other)] == [200, 429, 200]
        assert second.headers["retry-after"] == "100"
        remote = aspectkg.open_graph(served.url, api_key=keys.read)
        with remote, pytest.raises(OverloadedError, match="REQUESTS_PER_SECOND"):
            remote.stats()


def test_the_client_waits_out_the_rate(graph, keys):
    with (
        gateway(graph, api_keys_file=keys.file, requests_per_second=2) as served,
        aspectkg.open_graph(served.url, api_key=keys.read) as remote,
    ):
        before = metric(served.http, REFUSED, headers=bearer(keys.read))
        assert [remote.stats() for _ in range(5)] == [graph.stats()] * 5
        assert 1 <= metric(served.http, REFUSED, headers=bearer(keys.read)) - before <= 3


def test_a_full_server_refuses_before_the_body_and_recovers(graph, keys):
    with gateway(graph, api_keys_file=keys.file, max_concurrent_requests=2) as served:
        http = served.http
        http.headers.update(bearer(keys.read))
        with ExitStack() as held:

            def post(path, key):
                return held.enter_context(begin_post(served.address, path, MIB, key))

            assert status_of(post("/v1/search", "wrong")) == 401
            assert status_of(post("/v1/uploads?name=a", keys.read)) == 403
            post("/v1/search", keys.read)
            post("/v1/search/image", keys.read)
            wait_until(lambda: metric(http, IN_FLIGHT) == 2)
            assert status_of(post("/v1/search", keys.write)) == 429
            for path in ("/healthz", "/readyz", "/openapi.json", "/docs"):
                assert http.get(path).status_code == 200
        wait_until(lambda: metric(http, IN_FLIGHT) == 0)
        assert http.get("/v1/stats").status_code == 200


def test_a_keyless_server_takes_a_burst(graph):
    with gateway(graph, requests_per_second=1) as served, ExitStack() as held:
        burst = [held.enter_context(begin_post(served.address, "/v1/rank", 15)) for _ in range(200)]
        wait_until(lambda: metric(served.http, IN_FLIGHT) == 200)
        for connection in burst:
            connection.sendall(b'{"requests":[]}')
        assert {status_of(connection) for connection in burst} == {200}


def test_a_large_body_waits_for_room_and_a_small_one_does_not(graph):
    size, path = 32 * MIB, "/v1/uploads?name=a.zip"
    with gateway(graph, max_request_bytes=size) as served, ExitStack() as held:
        *first, last = [held.enter_context(begin_post(served.address, path, size)) for _ in "1234"]
        for connection in first:
            connection.sendall(bytes(size - 1))
        sent = 0
        last.settimeout(0.5)
        with suppress(TimeoutError):
            while sent < size:
                sent += last.send(bytes(min(MIB, size - sent)))
        assert sent < size / 2 and not select.select([last], [], [], 0)[0]
        assert served.http.post(path, content=b"small").status_code == 201
        first[0].close()
        last.settimeout(30)
        last.sendall(bytes(size - sent))
        assert status_of(last) == 201


def test_many_large_bodies_all_get_their_turn(graph):
    with gateway(graph, max_request_bytes=MIB) as served, ThreadPoolExecutor(20) as pool:
        answers = pool.map(
            lambda body: served.http.post("/v1/uploads?name=a.zip", content=body),
            [body for _ in range(10) for body in (bytes(MIB), iter([bytes(MIB // 2)]))],
        )
        assert {answer.status_code for answer in answers} == {201}


def test_a_stalled_body_loses_its_place(graph):
    with (
        gateway(graph, request_timeout=0.2) as served,
        begin_post(served.address, "/v1/search", 10) as connection,
    ):
        assert status_of(connection) == 504


def test_readiness_is_apart_from_health(graph):
    outages = [OutageError("The database does not answer.")]

    def ready():
        if outages:
            raise outages.pop()

    with gateway(graph, ready) as served:
        statuses = [served.http.get(p).status_code for p in ("/healthz", "/readyz", "/readyz")]
        assert statuses == [200, 503, 200]


def test_a_body_of_countless_values_is_refused_before_it_is_parsed(graph):
    body, headers = b"[" + b"{}," * 1_000_000 + b"1]", {"Content-Type": "application/json"}
    with gateway(graph) as served:
        answer = served.http.post("/v1/link/batch", content=body, headers=headers)
        assert answer.status_code == 413 and "2,000,000 commas" in answer.text
        assert served.http.post("/v1/uploads?name=a.json", content=body, headers=headers).is_success
