import json
import socket
import ssl

import httpx
import pytest
import trustme

import aspectkg
from aspectkg.errors import UnavailableError
from aspectkg.settings import Settings
from tests.access.support import bearer, begin_post, gateway, metric, status_of, wait_until
from tests.graph.support import write_records
from tests.support import run, run_json, serving


def is_closed(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


def test_tls_with_keys_forwards_and_drains(tmp_path, tiny, keys, capfd):
    authority = trustme.CA()
    # A real certificate does not name the loopback address that commands forward to.
    issued = authority.issue_cert("graph.test", "localhost")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    environment = {
        "ASPECTKG_IMAGE_MODEL": tiny.image_model,
        "ASPECTKG_API_KEYS_FILE": str(keys.file),
        "ASPECTKG_TLS_CERTIFICATE": str(tmp_path / "server.pem"),
        "ASPECTKG_TLS_KEY": str(tmp_path / "server.pem"),
    }
    records = write_records(tmp_path / "r/a.jsonl", {"name": "Sign", "text": "A sign."})
    with serving(tmp_path / "graph", **environment) as server:
        address = ("127.0.0.1", httpx.URL(server.url).port)
        url = f"https://localhost:{address[1]}"
        assert run_json("build", records, "--graph", server.folder)["request"]["upload"] == ""
        assert "PRIVATE" not in (server.folder / "owner.json").read_text()
        trusting = Settings(api_key=keys.read, tls_authority=tmp_path / "ca.pem")
        with aspectkg.open_graph(url, settings=trusting) as remote:
            assert remote.entity("sign").name == "Sign"
        wary = aspectkg.open_graph(url, api_key=keys.read)
        with wary, pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            wary.stats()

        tls = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        headers = bearer(keys.read) | {"X-Request-Id": "trace-1"}
        with (
            httpx.Client(base_url=url, verify=tls, headers=headers, trust_env=False) as http,
            begin_post(address, "/v1/rank", 15, keys.read, tls) as unfinished,
        ):
            assert http.get("/v1/entity", params={"entity": keys.write}).status_code == 404
            wait_until(lambda: metric(http, "aspectkg_requests_in_flight") == 1)
            http.close()
            server.process.terminate()
            wait_until(lambda: is_closed(address))
            unfinished.sendall(b'{"requests":[]}')
            assert status_of(unfinished) == 200
        assert server.process.wait() == 0
    log = capfd.readouterr().err
    (line,) = [json.loads(line) for line in log.splitlines() if "trace-1" in line]
    assert (line["role"], line["route"], line["key"]) == ("serve", "entity", "reader")
    assert keys.read not in log and keys.write not in log


@pytest.mark.parametrize("names", [["CERTIFICATE"], ["KEY"], ["CERTIFICATE", "KEY"]])
def test_unusable_tls_settings_stop_the_start(tmp_path, names):
    (tmp_path / "junk").write_text("junk")
    environment = {f"ASPECTKG_TLS_{name}": str(tmp_path / "junk") for name in names}
    refused = run("serve", "--graph", tmp_path / "g", "--port", 0, status=1, **environment)
    assert "ASPECTKG_TLS_" in refused.stderr


def test_a_keyless_server_knows_its_own_origin(graph):
    with gateway(graph) as served:
        own = served.url.replace("http:", "https:")
        for origin, status in ((own, 200), ("https://app.test", 403), ("null", 403)):
            assert served.http.get("/metrics", headers={"Origin": origin}).status_code == status
