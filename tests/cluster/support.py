import json
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

import aspectkg
from aspectkg.errors import OutageError
from demo.cluster import Cluster
from tests.graph.support import contents, searchable, write_records
from tests.servers import need


@contextmanager
def running(folder, redis, postgres, seaweed, variables=(), **settings):
    """A cluster on empty stores."""
    environment = redis.environment() | seaweed.environment()
    environment |= {
        "ASPECTKG_DATABASE_URL": postgres.new_database(),
        "ASPECTKG_BLOB_URL": seaweed.new_prefix(),
        "ASPECTKG_REQUESTS_PER_SECOND": "10000",
    }
    environment |= {f"ASPECTKG_{name.upper()}": str(value) for name, value in settings.items()}
    environment.update(variables)
    with (
        Cluster(folder, environment) as cluster,
        aspectkg.open_graph(cluster.url, api_key=cluster.key) as cluster.graph,
    ):
        yield cluster


def grpcurl(cluster, *arguments, key=None):
    key = cluster.key if key is None else key
    command = [need("grpcurl"), "-plaintext", "-H", f"authorization: Bearer {key}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def call(cluster, method, **request):
    target = (cluster.grpc_address, f"aspectkg.v1.GraphService/{method}")
    result = grpcurl(cluster, "-emit-defaults", "-d", json.dumps(request), *target)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OutageError):
            if result := condition():
                return result
        time.sleep(0.03)
    pytest.fail(f"Waited {seconds} seconds in vain.")


def many_records(folder, count):
    """With a shared picture, a missing one and a broken one, which must each be reported once."""
    records = [
        {
            "name": f"Thing {n}",
            "aspects": [{"name": "Look", "images": [{"path": f"{s}.png"} for s in (n, n // 50)]}],
        }
        for n in range(count)
    ]
    write_records(folder / "records.jsonl", *records, seeds=range(count))
    (folder / "51.png").unlink()
    (folder / "52.png").write_bytes(b"no picture")
    return folder


def answers(graph):
    """What a graph says, to be compared with `assert_alike`."""
    sentence = "The launch of the rocket was delayed by the weather."
    return {
        "contents": contents(graph),
        "searchable": searchable(graph),
        "stats": graph.stats().model_dump(),
        "search": graph.search("a cat", limit=3).model_dump(),
        "links": [graph.link(e.id, sentence).model_dump() for e in graph.iter_entities()],
        "mentions": graph.annotate("A cat sniffed my coffee.").model_dump(),
    }


def assert_alike(found, expected):
    """Equal, but for the last digits of what a model gave in batches of another size."""
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected:
            assert_alike(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-3)
    else:
        assert found == expected
