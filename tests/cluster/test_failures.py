"""Builds that meet every kind of crash, with a tiny model."""

from contextlib import ExitStack

import pytest

import aspectkg
from aspectkg.errors import OutageError
from aspectkg.jobs import ACTIVE, JobRequest
from aspectkg.uploads import send_files
from demo.servers import Postgres, Redis
from tests.cluster.support import many_records, running, until
from tests.graph.support import ids, image_id, picture, write_records
from tests.servers import need
from tests.support import run_json

RECORDS = 800


@pytest.fixture(scope="module")
def stores(tmp_path_factory, seaweed):
    need("redis-server"), need("postgres")
    with Redis(tmp_path_factory.mktemp("r")) as r, Postgres(tmp_path_factory.mktemp("p")) as p:
        yield r, p, seaweed


@pytest.fixture(scope="module")
def start(tmp_path_factory, stores, tiny):
    quick = {"task_lease": 4, "outage_patience": 3, "batches_in_flight": 2, "task_attempts": 5}
    return lambda **settings: running(
        tmp_path_factory.mktemp("cluster"),
        *stores,
        image_model=tiny.image_model,
        precision="fp32",
        **quick | settings,
    )


def submit(graph, folder):
    return graph.submit(send_files(graph, JobRequest(kind="build", sources=[str(folder)]))).id


def outcomes(graph, job_id):
    return sorted((i.item, i.status) for i in graph.job_items(job_id, limit=10_000).items)


def pictures(graph):
    return {e.id: sorted(ids(graph.images(e.id))) for e in list(graph.iter_entities())[::20]}


def test_a_build_outlives_the_death_of_each_part(start, stores, tiny, tmp_path):
    redis, postgres, _ = stores
    source = many_records(tmp_path / "in", RECORDS)
    with ExitStack() as stack:
        clean = stack.enter_context(aspectkg.open_graph(tmp_path / "g", create=True, settings=tiny))
        expected = clean.submit(JobRequest(kind="build", sources=[str(source)])).id
        cluster = stack.enter_context(start())
        graph = cluster.graph
        job_id = submit(graph, source)

        def progress():
            before = until(lambda: graph.job(job_id)).counts.added
            job = until(lambda: (now := graph.job(job_id)).counts.added > before and now)
            assert job.status in ACTIVE

        progress()
        cluster.processes["harvest-worker"].terminate()
        assert cluster.processes["harvest-worker"].wait() == 0
        assert "Task returned" in cluster.log("harvest-worker").read_text()
        cluster.start("harvest-worker")
        for role in ("harvest-worker", "embedding-worker", "embedding", "retrieval"):
            progress()
            cluster.processes[role].kill()
            cluster.processes[role].wait()
            cluster.start(role)
            cluster.wait_until_ready(role)
        for server in (redis, postgres):
            progress()
            server.kill()
            server.start()

        job = until(lambda: (now := graph.job(job_id)).status not in ACTIVE and now)
        assert (job.status, job.counts.added) == ("done", RECORDS)
        assert outcomes(graph, job_id) == outcomes(clean, clean.follow(expected).id)
        assert (graph.stats(), pictures(graph)) == (clean.stats(), pictures(clean))
        assert graph.check().problems == []


def test_a_backup_taken_during_a_build_restores_clean(start, tmp_path):
    with start() as cluster:
        job_id = submit(cluster.graph, many_records(tmp_path / "in", 4 * RECORDS))
        until(lambda: cluster.graph.job(job_id).counts.added)
        run_json("backup", tmp_path / "backup", "--cluster", **cluster.environment)
    with start(task_attempts=2) as cluster:
        graph = cluster.graph
        run_json("restore", tmp_path / "backup", "--cluster", **cluster.environment)
        assert graph.job(job_id).status == "interrupted"
        assert graph.stats().entities == graph.job(job_id).counts.added > 0
        assert graph.check().problems == []
        assert ids(graph.search(image=picture(7), entity="Thing 7", limit=1)) == [image_id(7)]

        # A takedown that an outage cut short can be asked for again.
        cluster.processes["retrieval"].kill()
        with pytest.raises(OutageError):
            graph.remove_image(image_id(7))
        cluster.start("retrieval")
        until(lambda: graph.remove_image(image_id(7)))
        assert graph.check().problems == []

        # With a service gone for good, a job ends as a visible failure.
        cluster.processes["embedding"].kill()
        new = {"name": "New", "images": [{"path": "9999.png"}]}
        with pytest.raises(OutageError, match=r"Given up after 2 attempts.*embedding service"):
            graph.build(write_records(tmp_path / "new/r.jsonl", new, seeds=[9999]).parent)
