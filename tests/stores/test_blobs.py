"""The contract of `BlobStore`, and how S3 fails."""

import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError, NotFoundError, OutageError, UnavailableError
from aspectkg.names import image_id
from demo.servers import Seaweed
from tests.servers import need
from tests.stores.backends import use_s3

CALLS = {
    "put": lambda blobs: blobs.put("a/b", b"x"),
    "get": lambda blobs: blobs.get("a/b"),
    "size": lambda blobs: blobs.size("a/b"),
    "keys": lambda blobs: blobs.keys("a"),
    "delete": lambda blobs: blobs.delete(["a/b", "a/c"]),
    "get_images": lambda blobs: list(blobs.get_images(["ab", "cd"])),
}


def test_files_are_stored_replaced_and_listed_by_folder(blobs):
    for key, data in [("a/2", b"old"), ("a/2", b"newer"), ("a/b/1", b""), ("ab/1", b"x")]:
        blobs.put(key, data)
    assert (blobs.get("a/2"), blobs.size("a/2")) == (b"newer", 5)
    assert (blobs.get("a/b/1"), blobs.size("a/b/1")) == (b"", 0)
    assert blobs.keys("a") == ["a/2", "a/b/1"]
    assert blobs.keys("none") == []


def test_a_missing_file_is_not_found(blobs):
    assert blobs.size("a/1") is None
    with pytest.raises(NotFoundError):
        blobs.get("a/1")


def test_more_than_a_page_is_listed_and_deleted_past_missing_files(blobs):
    keys = [f"a/{n:04}" for n in range(1010)]
    for key in keys:
        blobs.put(key, b"x")
    assert blobs.keys("a") == keys
    blobs.delete(iter(["a/missing", *keys[1:]]))
    blobs.delete([])
    assert blobs.keys("a") == keys[:1]


def test_an_image_is_named_by_its_bytes_and_a_short_copy_is_replaced(blobs):
    image = image_id(b"picture")
    blobs.put(f"images/{image[:2]}/{image}", b"pic")
    assert blobs.put_image(b"picture") == image
    assert (blobs.image_ids(), blobs.get_image(image)) == ([image], b"picture")
    blobs.delete_images([image])
    assert blobs.image_ids() == []


def test_images_come_in_order_and_only_a_few_are_fetched_ahead(blobs):
    expected = [(blobs.put_image(data), data) for data in (bytes([n]) * 9 for n in range(40))]
    expected.insert(3, (image_id(b"lost"), None))
    ids = [image for image, _ in expected]
    assert list(blobs.get_images(ids)) == expected
    unread = iter(ids)
    next(blobs.get_images(unread))
    assert len(list(unread)) > 30


def test_two_prefixes_are_two_stores(seaweed, monkeypatch):
    use_s3(seaweed, monkeypatch)
    url = seaweed.new_prefix()
    BlobStore.at(f"{url}/").put("a/1", b"x")
    assert BlobStore.at(url).keys("a") == ["a/1"]
    assert BlobStore.at(f"{url}x").keys("a") == []


def test_a_dead_server_is_an_outage_and_its_files_come_back(tmp_path, monkeypatch):
    need("weed")
    with Seaweed(tmp_path) as server:
        use_s3(server, monkeypatch)
        blobs = BlobStore.at(server.url)
        blobs.put("a/b", b"kept")
        server.kill()
        for call in CALLS.values():
            with pytest.raises(OutageError):
                call(blobs)
        server.start()
        assert [blobs.get(key) for key in blobs.keys("a")] == [b"kept"]


@pytest.mark.parametrize("call", sorted(CALLS.keys() - {"size"}))
def test_a_missing_bucket_is_neither_an_outage_nor_a_missing_file(seaweed, monkeypatch, call):
    use_s3(seaweed, monkeypatch)
    with pytest.raises(UnavailableError, match="bucket mistyped") as raised:
        CALLS[call](BlobStore.at("s3://mistyped/graph"))
    assert raised.type is UnavailableError


@pytest.mark.parametrize("call", CALLS)
def test_a_wrong_key_is_named(seaweed, monkeypatch, call):
    use_s3(seaweed, monkeypatch)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(UnavailableError, match="AWS_SECRET_ACCESS_KEY") as raised:
        CALLS[call](BlobStore.at(seaweed.url))
    assert raised.type is UnavailableError


@pytest.mark.parametrize("status", [404, 429, 503])
def test_a_proxys_reply_is_an_outage_and_is_not_quoted(seaweed, monkeypatch, status):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status, explain=f"No route for {seaweed.password}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        use_s3(seaweed, monkeypatch)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        try:
            with pytest.raises(OutageError, match=str(status)) as raised:
                BlobStore.at(seaweed.url).get("a/b")
        finally:
            proxy.shutdown()
    assert seaweed.password not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("url", ["", "s3://", "gs://bucket", "s3://key:hunter2@bucket/graph"])
def test_a_wrong_url_is_refused_and_not_shown(url):
    with pytest.raises(InvalidInputError, match="s3://bucket/prefix") as raised:
        BlobStore.at(url)
    assert "hunter2" not in str(raised.value)


def test_an_endpoint_without_tls_must_be_allowed(seaweed, monkeypatch):
    use_s3(seaweed, monkeypatch)
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    with pytest.raises(InvalidInputError, match="AWS_ALLOW_HTTP"):
        BlobStore.at(seaweed.url)
