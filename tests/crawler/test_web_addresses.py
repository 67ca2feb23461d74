import select
import shutil
import socket
import ssl
import subprocess
from ipaddress import IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkg.errors import InvalidInputError
from aspectkg_crawler.web import FetchError
from aspectkg_crawler.web.addresses import checked_url, endpoint, is_public, is_wikimedia
from tests.crawler.test_web_support import answer, failure, get, web_fixture  # noqa: F401

NOT_PUBLIC = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.99 192.168.0.1
224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 fc00::1 fe80::1%1 fec0::1 ff0e::1 2001::1
64:ff9b:1::808:808"""


def test_only_public_addresses_pass():
    assert not [address for address in NOT_PUBLIC.split() if is_public(address)]
    assert all(map(is_public, ["208.80.154.224", "2620:0:861:ed1a::1", "64:ff9b::d050:9ae0"]))


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4))
def test_an_embedded_address_is_judged_as_itself(ip):
    forms = [f"::ffff:{ip}", f"64:ff9b::{ip}", str(IPv6Address(0x2002 << 112 | int(ip) << 80))]
    assert {is_public(form) for form in forms} == {is_public(str(ip))}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"/:@[].%#?\\ é\n-a9", "http://", "//", "xn--", "99999"])))
def test_any_location_is_a_web_address_or_a_fetch_error(parts):
    try:
        url = checked_url("".join(parts), checked_url("https://a.test/b"))
    except FetchError as error:
        assert error.reason in ("refused", "broken")
    else:
        host, port = endpoint(url)
        assert host and 0 < port < 65536 and not url.userinfo


def test_look_alikes_are_not_wikimedia():
    assert all(map(is_wikimedia, ["wikimedia.org", "de.wikipedia.org", "query.wikidata.org"]))
    assert not any(map(is_wikimedia, ["notwikipedia.org", "wikipedia.org.test"]))


@pytest.mark.parametrize(
    "location", ["http://{}/", "http://name.test:{port}/", "ftp://{}/", "http://me:secret@{}/"]
)
def test_every_hop_is_guarded(web, location):
    private = web.serve({"/": answer()})
    url = location.format(private.host, port=private.server_port)
    server = web.serve({"/": answer(302, location=url)})
    fetcher = web.fetcher(allowed_hosts=(server.host,))
    assert failure(fetcher, url).reason == failure(fetcher, server.url).reason == "refused"
    assert not private.calls


def test_an_address_that_the_operator_set_is_allowed(web):
    server, other = web.serve({"/": answer()}), web.serve({"/": answer()})
    template = f"http://{{language}}.wiki.test:{server.server_port}"
    fetcher = web.fetcher(allowed_hosts=(), wikipedia_url=template)
    assert get(fetcher, template.format(language="de")) == b"ok"
    assert failure(fetcher, f"http://de.wiki.test:{other.server_port}").reason == "refused"


@pytest.fixture
def tls(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        " -subj /CN=wiki.test -addext subjectAltName=DNS:wiki.test,DNS:wiki.example"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    return context


def test_https_resolves_once_and_verifies_the_name(web, tls):
    names = []
    tls.sni_callback = lambda _, name, __: names.append(name)

    def slow(handler):
        select.select([], [], [], 0.25)  # Longer than one slice of a read.
        answer()(handler)

    server = web.serve({"/": slow}, tls)
    fetcher = web.fetcher(allowed_hosts=("wiki.test", "other.test"), fetch_attempts=1)
    host = f"wiki.test:{server.server_port}"
    assert get(fetcher, f"https://{host}") == get(fetcher, f"https://{host}") == b"ok"
    assert (names, web.lookups) == (["wiki.test"], ["wiki.test", "127.0.0.1"])
    assert server.calls[0].headers["host"] == host
    assert "CERTIFICATE" in str(failure(fetcher, f"https://other.test:{server.server_port}"))


def test_https_goes_through_a_proxy(web, tls, monkeypatch):
    server = web.serve({"/": answer()}, tls)

    def tunnel(handler):
        answer(body=b"", content_length=None)(handler)
        with socket.create_connection(server.server_address) as far:
            ends = {far: handler.connection, handler.connection: far}
            while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                ends[ready].sendall(data)

    proxy = web.serve({"wiki.example:443": tunnel})
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@{proxy.host}")
    assert get(web.fetcher(allowed_hosts=()), "https://wiki.example") == b"ok"
    assert proxy.calls[0].headers["proxy-authorization"].startswith("Basic ")
    assert "proxy-authorization" not in server.calls[0].headers


def test_a_proxy_is_not_asked_for_private_hosts(web, monkeypatch):
    proxy, direct = web.serve({"http://far.example/": answer()}), web.serve({"/": answer()})
    monkeypatch.setenv("HTTP_PROXY", proxy.host)
    monkeypatch.setenv("NO_PROXY", "near.test")
    fetcher = web.fetcher(allowed_hosts=("near.test",))
    assert get(fetcher, "http://far.example") == b"ok"
    assert get(fetcher, f"http://near.test:{direct.server_port}") == b"ok"
    for host in ("private.test", "intranet", "127.0.0.1"):
        assert failure(fetcher, f"http://{host}:{direct.server_port}").reason == "refused"
    assert proxy.paths == ["http://far.example/"]


def test_a_socks_proxy_is_named_and_not_bypassed(web, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{web.serve({}).host}")
    with pytest.raises(InvalidInputError, match="ALL_PROXY"):
        web.fetcher()
