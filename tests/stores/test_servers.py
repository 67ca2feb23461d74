"""What `make cluster` and the tests of failures rely on."""

import pytest
from redis import AuthenticationError
from redis import Redis as Client

from demo.servers import Redis
from tests.servers import need


def test_redis_needs_its_password_and_keeps_its_data_unless_killed(tmp_path):
    need("redis-server")
    with Redis(tmp_path) as server, Client.from_url(server.url) as client:
        client.set("key", "kept")
        with pytest.raises(AuthenticationError):
            Client("127.0.0.1", server.port, retry=None).ping()
    with Redis(tmp_path) as server, Client.from_url(server.url) as client:
        assert client.get("key") == b"kept"
        server.kill()
        server.start()
        assert client.get("key") is None


@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip), ("1", pytest.fail)])
def test_a_missing_program_is_named(monkeypatch, required, outcome):
    monkeypatch.setenv("ASPECTKG_TEST_REQUIRE_PROGRAMS", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="nonesuch") as raised:
        need("nonesuch")
    assert raised.type is outcome.Exception
