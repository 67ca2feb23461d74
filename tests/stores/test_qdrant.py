"""What the Qdrant adapter asks of a server, and how it takes failures."""

from unittest.mock import Mock

import httpx
import pytest
from qdrant_client import QdrantClient, models

from aspectkg.errors import AspectKGError, OutageError
from aspectkg.settings import MIB, Settings
from aspectkg_retrieval.qdrant import QdrantVectorStore
from demo.servers import free_ports
from tests.stores.test_vectors import SPACE, points, pytestmark  # noqa: F401

CALLS = [
    lambda store: store.upsert(SPACE, *points(1)),
    lambda store: store.set_tags(SPACE, {"ab": ["a"]}),
    lambda store: store.delete(SPACE, ["ab"]),
    lambda store: store.search(SPACE, points(1)[1][0], [], 1),
    lambda store: store.get(SPACE, ["ab"]),
    lambda store: list(store.entries(SPACE)),
    lambda store: store.collections(),
    lambda store: store.drop(SPACE.collection),
]


@pytest.fixture
def client():
    """Local mode, which ignores indexes, shards and quantization, with its calls recorded."""
    return Mock(wraps=QdrantClient(":memory:"))


def test_a_collection_is_made_as_set_and_indexed_before_its_first_point(client):
    store = QdrantVectorStore(client, Settings(qdrant_shards=4, qdrant_replicas=3))
    store.upsert(SPACE, *points(1))
    called = [call[0] for call in client.method_calls]
    assert called.index("create_payload_index") < called.index("upsert")
    (_, storage), options = client.create_collection.call_args
    assert (options["shard_number"], options["replication_factor"]) == (4, 3)
    assert (options["quantization_config"].turbo.bits, storage.on_disk) == ("bits4", True)


def test_only_this_graphs_collections_are_listed_or_dropped(client):
    foreign = ["products", SPACE.collection, "aspectkg_notes"]
    for name in foreign:
        client.create_collection(name, models.VectorParams(size=2, distance="Dot"))
    neighbour = QdrantVectorStore(client, Settings(qdrant_prefix="aspectkg_two"))
    neighbour.upsert(SPACE, *points(1))
    store = QdrantVectorStore(client, Settings())
    assert store.collections() == []
    for name in (*foreign, "notes", f"two_{SPACE.collection}"):
        store.drop(name)
    assert len(client.get_collections().collections) == 4


def test_losing_the_race_to_make_a_collection_is_no_failure(client):
    ids, rows = points(2)
    store = QdrantVectorStore(client, Settings())
    store.upsert(SPACE, ids[:1], rows[:1])
    client.collection_exists.side_effect = [False, True]
    store.upsert(SPACE, ids[1:], rows[1:])
    assert client.create_collection.call_count == 2
    assert store.get(SPACE, ids).keys() == set(ids)


def test_requests_stay_under_the_servers_limit(client):
    done = models.UpdateResult(status="completed")
    client.upsert.return_value, client.batch_update_points.return_value = done, [done]
    store = QdrantVectorStore(client, Settings())
    ids, rows = points(1000, dimensions=2048)
    store.upsert(SPACE, ids, rows)
    store.set_tags(SPACE, {name: [name * 600] for name in ids})
    for sizes in (
        [len(call.args[1].model_dump_json()) for call in client.upsert.call_args_list],
        [len(str(call.args[1])) for call in client.batch_update_points.call_args_list],
    ):
        assert max(sizes) < 30 * MIB < sum(sizes)


def test_a_write_that_is_only_logged_is_not_reported_as_done(client):
    client.upsert.return_value = models.UpdateResult(status="wait_timeout")
    with pytest.raises(OutageError):
        QdrantVectorStore(client, Settings()).upsert(SPACE, *points(1))


def test_no_server_is_an_outage():
    store = QdrantVectorStore.connect(Settings(qdrant_url=f"http://127.0.0.1:{free_ports(1)[0]}"))
    for call in CALLS:
        with pytest.raises(OutageError):
            call(store)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(400, AspectKGError), (401, AspectKGError), *((s, OutageError) for s in (404, 429, 503))],
)
def test_a_refusal_is_never_taken_for_damaged_vectors(status, kind):
    transport = httpx.MockTransport(lambda _: httpx.Response(status, headers={"Retry-After": "1"}))
    client = QdrantClient("http://127.0.0.1", transport=transport, check_compatibility=False)
    for call in CALLS:
        with pytest.raises(AspectKGError) as raised:
            call(QdrantVectorStore(client, Settings()))
        assert raised.type is kind
