"""Builds from a local stand-in for Wikimedia, which enforces the documented limits."""

import os
import subprocess
import time

import httpx
import numpy as np
import pytest

import aspectkg
from aspectkg import errors
from aspectkg.entity_lists import entity_types, listed_entities
from aspectkg.harvesting import WebRequest
from tests.fake_web import FakeWeb
from tests.graph.support import contents, stored_files, write_page
from tests.linking.support import labelled, write_examples
from tests.support import COMMAND, needs_data, run, run_json, serving


@pytest.fixture
def web():
    with FakeWeb(members=300) as fake:
        yield fake
        assert fake.violations == []


@pytest.fixture
def graph(web, tiny, tmp_path):
    with opened(web, tiny, tmp_path / "graph") as graph:
        yield graph


def opened(web, tiny, folder, **settings):
    chosen = web.settings(image_model=tiny.image_model, precision="fp32", **settings)
    return aspectkg.open_graph(folder, create=True, settings=chosen)


def files(graph, entity, **options):
    links = (link for image in graph.iter_images(entity, **options) for link in image.links)
    return {link.source_url.rpartition("File:")[2] for link in links}


def test_a_build_by_type_runs_from_sparql_to_searchable_images(web, tmp_path):
    (tmp_path / "types.toml").write_text(f"[Topic]\nP31 = {web.type.statements['P31']}")
    options = {"cwd": tmp_path, **web.environment()}
    arguments = ["build", "--types-file", "types.toml", "--top", 3]
    estimate = run_json(*arguments, "--dry-run", **options)
    assert (estimate["entities"], web.count("media"), web.count("rest")) == (3, 0, 0)
    assert not (tmp_path / "aspectkg-graph").exists()

    assert run_json(*arguments, **options)["counts"]["added"] == 3
    entities = run_json("entities", "--type", "topic", **options)["entities"]
    assert [entity["name"] for entity in entities] == sorted(web.titles[:3])
    (best,) = run_json("search", "a kitten", "--licence", "cc-by-sa", "--limit", 1, **options)[
        "images"
    ]
    assert (best["aspects"][0], best["date"]) == (["Anatomy"], "2019-06-01")
    assert best["credit"].startswith("Example Studio, CC BY-SA 4.0 (https://creativecommons.org/")
    stats = run_json("stats", **options)
    assert (stats["entities"], stats["aspects"]) == (3, 6)
    assert stats["images_by_origin"].keys() == {"article", "search"}


def test_titles_urls_and_ids_and_what_is_wrong_with_them(graph):
    sources = ["house_cat", "Q8486", "https://de.m.wikipedia.org/wiki/Hauskatze", "AC/DC converter"]
    job = graph.build([*sources, "Mercury", "No such page"])
    assert sorted(p.item for p in job.problems if p.kind == "source") == ["Mercury", "No such page"]
    assert [entity.name for entity in graph.iter_entities()] == ["AC/DC converter", "Cat", "Coffee"]
    cat = graph.entity("Q146")
    assert {"House cat", "domestic cat", "Hauskatze"} <= set(cat.aliases)
    assert cat.types


def test_searched_images_keep_their_query_and_copies_are_merged(graph):
    graph.build("Cat")
    (tabby,) = [i for i in graph.iter_images("Cat") if i.source_url.endswith("Tabby_cat.jpg")]
    assert {"article", "search"} == {link.origin for link in tabby.links}
    assert any(link.source_url.endswith("Tabby_small_copy.jpg") for link in tabby.links)
    own, *searched = graph.images("Cat", "Behaviour").images
    assert (own.links[0].origin, searched[0].links[0].origin) == ("article", "search")
    assert "behaviour" in searched[0].links[0].query.lower()


def test_licences_decide_what_is_withheld(graph):
    titles = ["Cat", "Café & Crème", "Coffee", "Rocket"]
    assert graph.build(titles).counts.withheld >= 2
    assert "Film_poster.jpg" not in files(graph, "Café & Crème")
    assert "Stray_snapshot.jpg" not in files(graph, "Cat")
    assert files(graph, "Coffee", licences="unknown") == {"Unlabelled_sack.jpg"}
    portrait = graph.images("Rocket", "Crew").images[0]
    assert (portrait.author, portrait.restrictions) == (
        "Lens & Light",
        ["personality", "trademarked"],
    )

    graph.build(titles, web=WebRequest(allow_non_free=True, allow_unknown_licence=True))
    assert graph.build(refresh=True).counts.unchanged == len(titles)
    assert "Film_poster.jpg" in files(graph, "Café & Crème")
    assert "Stray_snapshot.jpg" in files(graph, "Cat")


def test_other_engines_and_third_party_hosts(graph):
    assert graph.build("Cat", web=WebRequest(engines=["searxng"])).counts.withheld
    job = graph.build("Cat", web=WebRequest(engines=["openverse"]))
    searched = [x for i in graph.iter_images("Cat") for x in i.links if x.origin == "search"]
    assert {link.licence for link in searched} == {"CC BY 2.0"}
    refused = {p.item.rpartition("/")[2] for p in job.problems if p.reason == "refused"}
    assert refused == {"cat.jpg", "noai.jpg"}


def test_a_refresh_fetches_only_what_changed(graph, web):
    graph.build(["Cat", "Rocket"])
    before, media, pages = contents(graph), web.count("media"), web.count("rest")
    assert graph.build(refresh=True).counts.unchanged == 2
    assert (contents(graph), web.count("media"), web.count("rest")) == (before, media, pages)

    sentence = web.edit("Cat")
    web.delete_file("Launch pad.jpg")
    web.relicense("Astronaut portrait.jpg", "Fair use", non_free=True)
    web.relicense("Rocket launch.jpg", "CC0")
    assert graph.build(refresh=True).counts.updated == 2
    assert sentence in graph.entity("Cat").text
    assert not {"Launch_pad.jpg", "Astronaut_portrait.jpg"} & files(graph, "Rocket")
    assert files(graph, "Rocket", licences="cc0") == {"Rocket_launch.jpg"}
    assert web.count("media") == media
    assert graph.check().ok


def test_a_refresh_of_one_entity_and_a_saved_copy_of_it(graph, web, tmp_path):
    graph.build(["Cat", "Rocket"], web=WebRequest(contact="someone@example.org"))
    assert "someone" not in graph.jobs().model_dump_json()
    before = contents(graph)
    graph.build(write_page(tmp_path / "p/a.html", "Cat", {"Fur": [1]}, revision=2**40, item="Q146"))
    assert contents(graph) == before
    web.edit("Cat")
    counts = graph.build("house cat", refresh=True).counts
    assert (counts.updated, counts.unchanged) == (1, 0)
    with pytest.raises(errors.InvalidInputError, match="own options"):
        graph.build(web=WebRequest(allow_non_free=True), refresh=True)


def test_a_killed_harvest_shows_as_interrupted_and_is_retried(tiny, tmp_path):
    with FakeWeb(calls_per_minute=600) as web:
        environment = web.environment(image_model=tiny.image_model)
        command = [*COMMAND, "build", "Cat", "Rocket"]
        with subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment) as process:
            while not web.count("rest"):
                time.sleep(0.01)
            process.kill()
        (job,) = run_json("jobs", cwd=tmp_path)["jobs"]
        assert job["status"] == "interrupted"
        retried = run_json("jobs", job["id"], "--retry", cwd=tmp_path, **environment)
    assert retried["counts"]["added"] == 2


def test_a_failed_fetch_erases_nothing(web, tiny, tmp_path):
    with opened(web, tiny, tmp_path, fetch_attempts=1, download_timeout=0.5) as graph:
        graph.build(["Cat", "Rocket"])
        before = contents(graph)
        for seed, share in enumerate((1, 0.5, 0.3)):
            web.fail(share, seed)
            graph.build(refresh=True)
            assert contents(graph) == before


def harvest_with_failures(web, tiny, tmp_path, attempts):
    request = WebRequest(types=[web.type], top=len(web.titles))
    with opened(web, tiny, tmp_path / "clean") as graph:
        graph.build(web=request)
        clean = contents(graph)
    web.fail(0.2, seed=1)
    with opened(
        web, tiny, tmp_path / "faulty", fetch_attempts=attempts, download_timeout=0.5
    ) as graph:
        job = graph.build(web=request)
        for retries in range(60):
            if all(problem.reason != "failed" for problem in job.problems):
                assert contents(graph) == clean
                assert stored_files(tmp_path / "faulty") == stored_files(tmp_path / "clean")
                assert graph.check().ok
                return retries
            job = graph.retry(job.id)
    pytest.fail("the failures never ended")


def test_retrying_failures_ends_in_the_clean_graph(web, tiny, tmp_path):
    assert harvest_with_failures(web, tiny, tmp_path, attempts=1) > 0


@needs_data
def test_the_same_on_real_pages(tiny, tmp_path):
    with FakeWeb(real=True, calls_per_minute=12_000) as web:
        web.titles = web.titles[:4]
        harvest_with_failures(web, tiny, tmp_path, attempts=2)
        assert web.violations == []


def test_a_takedown_purges_an_image_and_blocks_its_copies(graph, web, tmp_path):
    graph.build("Cat")
    tabby = graph.images("Cat", "Anatomy").images[0]
    (tmp_path / "mine/Pet").mkdir(parents=True)
    (tmp_path / "mine/Pet/copy.jpg").write_bytes(graph.thumbnail(tabby.id, 300))
    trace = graph.embed([graph.image_bytes(tabby.id)]).vectors[0]

    def has_vector():
        (chunk,) = tmp_path.glob("graph/vectors/*/segments/*/vector_storage/vectors/*.mmap")
        stored = np.fromfile(chunk, np.float32, 100 * len(trace)).reshape(100, -1)
        return (stored @ trace).max() > 0.9999

    assert has_vector()
    assert graph.remove_image(tabby.id).entities == ["Q146"]
    assert tabby.id not in stored_files(tmp_path / "graph")
    assert not has_vector()
    with pytest.raises(errors.NotFoundError):
        graph.thumbnail(tabby.id)
    web.edit("Cat")
    assert graph.build(
        ["Cat", "https://de.wikipedia.org/wiki/Hauskatze", tmp_path / "mine"]
    ).counts.withheld
    assert not {"Tabby_cat.jpg", "Tabby_small_copy.jpg"} & files(graph, "Cat")
    assert graph.images("Pet").images == []
    assert graph.check().ok


def test_the_web_needs_a_contact_and_is_left_alone_offline(web, tiny, tmp_path, sample):
    with opened(web, tiny, tmp_path, contact="") as graph:
        job = graph.build([sample, "Rocket"])
        assert job.counts.added == 5
        assert "--contact" in job.problems[0].message
    with opened(web, tiny, tmp_path) as graph:
        assert not graph.build("Rocket", offline=True).ok
        assert not graph.build(["pages/Rocket.html", f"{tmp_path}/Rocket"]).ok
    assert web.requests == []


def test_a_remote_caller_starts_follows_and_cancels_jobs_and_uploads(tiny, tmp_path, sample):
    with (
        FakeWeb(calls_per_minute=60) as web,
        serving(tmp_path / "graph", **web.environment(image_model=tiny.image_model)) as server,
        httpx.Client(base_url=f"{server.url}/v1", trust_env=False) as http,
    ):
        started = http.post("/jobs", json={"kind": "build", "web": {"entities": web.titles}})
        assert started.status_code == 202
        job = started.json()["id"]
        assert run_json("jobs", job, "--cancel", "--url", server.url)["status"] == "cancelled"
        assert "Cancelled" in run("jobs", job, "--follow", "--url", server.url, status=1).stdout

        for outcome in ("added", "unchanged"):
            assert run_json("build", sample.parent, "--url", server.url)["counts"][outcome] == 5
        assert http.get("/images", params={"entity": "garden"}).json()["images"]
        assert not list(server.folder.glob("blobs/uploads/*"))

        with aspectkg.open_graph(server.url) as graph:
            for request in ({"web": {"entities": [str(sample)]}}, {"sources": [str(sample)]}):
                upload = graph.upload("a.txt", b"") if "sources" in request else ""
                answer = http.post("/jobs", json={"kind": "build", "upload": upload, **request})
                ended = graph.follow(answer.json()["id"])
                assert (ended.ok, ended.counts.added, ended.counts.unchanged) == (False, 0, 0)


def test_types_and_lists(tmp_path):
    assert len(entity_types(["all"])) == 15
    assert [t.statements for t in entity_types(["state (us)", "q5"])] == [
        {"P31": ["Q35657"]},
        {"P31": ["Q5"]},
    ]
    with pytest.raises(errors.NotFoundError, match="Did you mean 'Company'"):
        entity_types(["compny"])
    (tmp_path / "a.txt").write_bytes('\ufeff# Mine\r\nCat\r\n\r\n "Paris, Texas" \r\nCat'.encode())
    assert listed_entities(tmp_path / "a.txt") == ["Cat", "Paris, Texas"]
    records = write_examples(tmp_path / "a.jsonl.gz", labelled(3))
    assert listed_entities(records) == ["https://en.wikipedia.org/wiki/Town_0"]
