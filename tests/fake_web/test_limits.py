"""Other tests trust an empty list of violations, so each limit must be able to fire."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from aspectkg_crawler.web.addresses import WEB_ADDRESSES
from tests.fake_web import FakeWeb, server

QUERY = "/w/api.php?action=query&format=json&formatversion=2"


@pytest.fixture
def client():
    with httpx.Client(headers={"User-Agent": "t/1 (t@example.org)"}, trust_env=False) as client:
        yield client


def breaches(web):
    return {violation.partition(":")[0] for violation in web.violations}


def test_contact_and_robots(client):
    with FakeWeb() as web:
        host = web.urls["third_party"]
        assert client.get(host + "/robots.txt", headers={"User-Agent": "t/1"}).status_code == 429
        assert client.get(host + "/photos/0.jpg").status_code == 429
        assert client.get(host + "/robots.txt").status_code == 200
        assert client.get(host + "/photos/0.jpg").status_code == 200
        assert client.get(host + "/private/cat.jpg").status_code == 429
    assert len(breaches(web)) == 3


def test_calls_are_counted_across_wikis(client):
    with FakeWeb(calls_per_minute=10) as web:
        for host in ["commons", "wikidata"] * 11:
            client.get(web.urls[host] + QUERY)
    assert [request.status for request in web.requests] == [200] * 21 + [429]


def test_media_rate(client):
    with FakeWeb(media_bits_per_second=1000) as web:
        url = web.urls["media"] + web.world.file("Tabby cat.jpg").path(500)
        assert [client.get(url).status_code for _ in range(3)] == [200, 200, 429]


def test_concurrency(client, monkeypatch):
    monkeypatch.setattr(server, "LATENCY", 0.5)
    with FakeWeb() as web, ThreadPoolExecutor(2) as pool:
        list(pool.map(client.get, [web.urls["commons"] + QUERY] * 2))
    assert breaches(web) == {"more than 1 at a time"}


def test_ignoring_retry_after(client):
    with FakeWeb() as web:
        web.fail(1, seed=1)
        for _ in range(10):
            with suppress(httpx.TransportError):
                client.get(web.urls["commons"] + QUERY, timeout=0.2)
    assert breaches(web) == {"before Retry-After had passed"}


def test_a_patient_client_meets_faults_and_breaks_nothing(client):
    with FakeWeb() as web:
        web.fail(1, seed=0)
        errors = set()
        for _ in range(10):
            try:
                response = client.get(web.urls["commons"] + QUERY, timeout=0.2)
                time.sleep(int(response.headers.get("Retry-After", 0)))
            except httpx.TransportError as error:
                errors.add(type(error))
    assert errors == {httpx.ReadTimeout, httpx.RemoteProtocolError}
    assert web.violations == []


def test_no_setting_keeps_a_real_address():
    with FakeWeb() as web:
        settings = web.settings().model_dump()
    addresses = [settings[name] for name in WEB_ADDRESSES]
    assert all("127.0.0.1:" in address for address in [*addresses, *settings["media_hosts"]])
