"""A cluster with the default models says what an embedded graph says."""

import json
import shutil

import httpx
import pytest

import aspectkg
from aspectkg import exports
from aspectkg.classifying import Scheme
from aspectkg.eal_dataset import Example
from aspectkg.errors import ForbiddenError, UnavailableError
from aspectkg.jobs import JobRequest
from aspectkg.rpc.clients import Remote
from aspectkg.settings import Settings
from demo.cluster import ROLES
from tests.classifying import pottery
from tests.cluster.support import answers, assert_alike, call, grpcurl, running, until
from tests.collection.support import review_and_reload
from tests.embedding.shapes import BRIEF, write_shapes
from tests.exports.support import load_samples, pairs
from tests.fake_web import FakeWeb
from tests.linking.support import example, labelled, write_examples
from tests.objects.support import entry, write_json
from tests.support import run_json


@pytest.fixture(scope="module")
def embedded(sample_folder, tmp_path_factory):
    with aspectkg.open_graph(
        shutil.copytree(sample_folder, tmp_path_factory.mktemp("e") / "g")
    ) as g:
        yield g


@pytest.fixture(scope="module")
def web():
    with FakeWeb() as fake:
        yield fake


@pytest.fixture(scope="module")
def cluster(sample, web, tmp_path_factory, redis, postgres, seaweed):
    folder = tmp_path_factory.mktemp("cluster")
    with running(folder, redis, postgres, seaweed, web.environment()) as cluster:
        cluster.job = run_json(
            "build", sample.parent, "--url", cluster.url, ASPECTKG_API_KEY=cluster.key
        )
        yield cluster


def test_the_job_reports_the_same(cluster, embedded):
    assert cluster.job["counts"] == embedded.jobs().jobs[-1].counts.model_dump()


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_the_answers_are_the_same(cluster, embedded, protocol):
    url = cluster.url if protocol == "http" else f"grpc://{cluster.grpc_address}"
    with aspectkg.open_graph(url, api_key=cluster.key) as graph:
        assert_alike(answers(graph), answers(embedded))


def test_the_page_and_its_lists_are_served(cluster):
    assert "page/app.js" in httpx.get(cluster.url, trust_env=False).text
    with aspectkg.open_graph(cluster.url, api_key=cluster.key) as graph:
        assert graph.facets().licences == graph.stats().images_by_licence
        assert graph.doubts(below=0).doubts == []


def test_grpcurl_needs_only_reflection(cluster, embedded):
    assert "aspectkg.v1.GraphService" in grpcurl(cluster, cluster.grpc_address, "list").stdout
    entities = call(cluster, "Entities")["entity_page"]["entities"]
    assert [e["id"] for e in entities] == [e.id for e in embedded.iter_entities()]
    found = call(cluster, "Search", text="a cat")["image_page"]["images"]
    assert [image["id"] for image in found] == [i.id for i in embedded.search("a cat").images]
    question = {"entity": "Coffee", "text": "It is brewed under pressure."}
    aspects = call(cluster, "Link", **question)["linking"]["aspects"]
    assert [a["path"] for a in aspects] == [a.path for a in embedded.link(**question).aspects]


def test_grpc_needs_a_key_and_names_no_files_on_the_server(cluster, sample):
    target = (cluster.grpc_address, "aspectkg.v1.GraphService/Stats")
    assert "Unauthenticated" in grpcurl(cluster, *target, key="wrong").stderr
    with (
        aspectkg.open_graph(f"grpc://{cluster.grpc_address}", api_key=cluster.key) as graph,
        pytest.raises(ForbiddenError),
    ):
        graph.submit(JobRequest(kind="build", sources=[str(sample)]))


def test_a_service_answers_only_with_the_secret(cluster):
    remote = Remote(Settings(kg_address=cluster.environment["ASPECTKG_KG_ADDRESS"]))
    with pytest.raises(UnavailableError, match="SERVICE_SECRET"):
        remote.metadata().stats()


def test_every_process_has_metrics_behind_the_key(cluster):
    for role in ROLES:
        url = f"http://127.0.0.1:{cluster.probe_ports[role]}/metrics"
        assert httpx.get(url).status_code == 401
        text = httpx.get(url, headers={"Authorization": f"Bearer {cluster.key}"}).text
        assert "aspectkg_ready 1.0" in text
        if role.endswith("-worker"):
            assert "aspectkg_stage_seconds_count" in text


def test_a_request_id_reaches_the_workers_and_no_secret_a_log(cluster):
    headers = {"Authorization": f"Bearer {cluster.key}", "X-Request-Id": "trace-me"}
    job = httpx.post(f"{cluster.url}/v1/jobs", json={"kind": "check"}, headers=headers).json()
    assert cluster.graph.follow(job["id"]).ok
    until(lambda: "trace-me" in cluster.log("harvest-worker").read_text())
    hidden = [cluster.key, *(v for n, v in cluster.environment.items() if "SECRET" in n)]
    for role in ROLES:
        text = cluster.log(role).read_text()
        assert {json.loads(line)["role"] for line in text.splitlines()} <= {role}
        assert not any(secret in text for secret in hidden)


def test_images_are_assigned_and_saved(cluster, embedded, sample):
    file = sample.parent / "rocket.jpg"
    ours, theirs = (
        g.assign("Spaceflight", [file.read_bytes()])[0] for g in (cluster.graph, embedded)
    )
    assert_alike(ours.model_dump(), theirs.model_dump())
    cluster.graph.save_assigned("Model rocketry", file, types="activity")
    assert cluster.graph.images("Model rocketry").images[0].aspects == [["Launch vehicles"]]
    assert cluster.graph.correct("Spaceflight").ok


def test_images_are_compared(cluster, embedded, sample):
    files = [(sample.parent / name).read_bytes() for name in ("chelsea.png", "coffee.png")]
    for measure in ("concepts", "combined"):
        ours, theirs = (g.similarity(*files, measure).score for g in (cluster.graph, embedded))
        assert ours == pytest.approx(theirs, abs=0.01)
    cat = cluster.graph.search(image=files[0]).images[0]
    assert cat.score > 0.98 and cluster.graph.similar(cat.id).images[0].concepts
    assert cluster.graph.fetch_properties().classes == 2
    assert cluster.graph.similarity(*files, "wikidata-combined").score < 1


def test_objects_are_detected_imported_and_related(cluster, tmp_path):
    graph = cluster.graph
    assert graph.detect("Cat").counts.examined == 1
    cats = [entry(0, "cat", score) | {"file_name": "coffee.png"} for score in (0.6, 0.62)]
    assert graph.detect(imports=write_json(tmp_path / "cats.json", cats)).ok
    [cups] = graph.search("coffee", objects="exactly two cats", entity="Coffee").images
    first, second = graph.instances(cups.id).instances
    for relation in ("appearance", "similar"):
        assert graph.related(first.id, relation).instances[0].id == second.id
    assert (
        len(graph.search(objects="a cat, no horse").images) == graph.companions("cat").images == 2
    )
    assert graph.categories().categories[0].name == "cat"
    assert len(graph.search(objects="no horse").images) == 2


def test_a_harvest_keeps_to_the_limits_and_a_removal_leaves_nothing(cluster, web):
    assert cluster.graph.remove("Cat").images  # The stand-in has a page of that name too.
    before = cluster.graph.stats()
    job = cluster.graph.build(web.titles[0])
    assert (job.ok, job.counts.added, web.violations) == (True, 1, [])
    assert cluster.graph.remove(web.titles[0]).images >= job.counts.embedded > 0
    assert cluster.graph.check().problems == []
    assert cluster.graph.stats() == before


def test_a_collection_is_loaded_classified_reviewed_and_loaded_again(cluster, tmp_path):
    with aspectkg.open_graph(cluster.url, api_key=cluster.key) as graph:
        review_and_reload(graph, tmp_path)
        for entity in graph.entities(types="museum").entities:
            graph.remove(entity.id)
        assert graph.collections().collections == []


def test_an_export_has_the_clusters_files_and_vectors(cluster, tmp_path):
    exports.write_webdataset(cluster.graph, tmp_path / "out", vectors=True)
    rows = [sample["json"] for sample in load_samples(tmp_path / "out")]
    assert sorted((row["entity_id"], row["image_id"]) for row in rows) == pairs(cluster.graph)
    assert exports.write_eal(cluster.graph, tmp_path / "e.jsonl").examples > 0


def test_a_detector_is_trained_on_uploaded_pictures(cluster, tmp_path):
    dataset = write_shapes(tmp_path, count=5, polygons=False)
    with aspectkg.open_graph(cluster.url, api_key=cluster.key) as graph:
        job = graph.train(dataset, task="objects", fine_tuning=BRIEF)
    assert (job.counts.examples, job.problems) == (5, [])
    assert job.report.model["file"].endswith(".safetensors")


def test_a_model_trained_on_an_upload_reaches_a_new_replica(cluster, tmp_path):
    records = labelled(200, lambda _: "Transport")
    asked = [Example(**example(999, "Elsewhere", "Food"))]
    assert cluster.graph.rank(asked)[0].aspects[0].id.endswith("Food")
    job = cluster.graph.train(write_examples(tmp_path / "odd.jsonl", records), learners=["softmax"])
    assert job.report.adopted
    cluster.processes["eal"].terminate()
    assert cluster.processes["eal"].wait() == 0
    cluster.start("eal")
    assert until(lambda: cluster.graph.rank(asked))[0].aspects[0].id.endswith("Transport")


def test_a_moved_graph_gives_the_same_answers(
    embedded, sample_folder, tmp_path, redis, postgres, seaweed
):
    with running(tmp_path, redis, postgres, seaweed) as cluster:
        run_json("restore", sample_folder, "--cluster", **cluster.environment)
        assert_alike(answers(cluster.graph), answers(embedded))
        assert cluster.graph.check().problems == []


def test_records_are_classified_by_an_uploaded_thesaurus(cluster, tmp_path):
    with aspectkg.open_graph(cluster.url, api_key=cluster.key) as graph:
        knowledge = graph.index_knowledge(thesaurus=pottery.write_thesaurus(tmp_path))
        found = graph.classify(pottery.TEXTS, Scheme(labels=pottery.LABELS, knowledge=knowledge))
    assert pottery.best(found) == pottery.EXPECTED
