"""Backup, restore, and moving between a folder and a cluster's stores."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import pytest

import aspectkg
from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError, NotFoundError, UnavailableError
from aspectkg.jobs import JobItem, JobRequest
from aspectkg.vectors import IMAGES, Space
from aspectkg_cli.backups import Place, copy_graph, embedded, into_cluster, new_folder, untouched
from aspectkg_cli.wiring import Embedded
from aspectkg_kg.database import Database
from aspectkg_kg.jobs import SqlJobStore
from aspectkg_kg.service import SqlMetadata
from aspectkg_retrieval.edge import EdgeVectorStore
from demo.servers import free_ports
from tests.graph.support import contents, image_id, picture, searchable, stored_files, write_page
from tests.stored.test_formats import assert_holds
from tests.stores.backends import use_s3
from tests.support import COMMAND, run, run_json, serving

SKETCHES = Space(name="sketches", model="any")


@pytest.fixture
def pages(tmp_path):
    write_page(tmp_path / "p/a.html", "Mill", {"": [1], "Wheel": [2, 3]})
    write_page(tmp_path / "p/b.html", "Dam", {"Wall": [3, 4], "Lake": [5, 6]})
    return tmp_path / "p"


@pytest.fixture
def folder(tmp_path, tiny, pages):
    """With decisions, a takedown, profiles, a model, an upload and a second vector space."""
    (tmp_path / "graph").mkdir()
    opened = Embedded.shared(tmp_path / "graph", tiny)
    with opened.application as graph:
        graph.build(pages)
        graph.review("Mill", image_id(2), "rejected", "Wheel")
        graph.review("Mill", image_id(4), "accepted", "Wheel")
        graph.remove_image(image_id(6))
        graph.index()
        services = opened.services
        services.blobs.put("models/a.json", b"{}")
        services.metadata.set_model("a", "models/a.json")
        services.blobs.put("uploads/a.zip", b"")
        services.vectors.upsert(SKETCHES, ["ab", "cd"], np.eye(2, dtype=np.float32))
        services.vectors.set_tags(SKETCHES, {"ab": ["label:wheel"]})
        services.metadata.set_space(SKETCHES)
    return tmp_path / "graph"


@pytest.fixture
def live(folder, tiny):
    """The open graph and its stores, which go on changing as a cluster's do."""
    opened = Embedded.shared(folder, tiny)
    with opened.application as graph, closing(Database.sqlite(folder / "graph.db")) as database:
        yield graph, Place(database, opened.services.blobs, opened.services.vectors)


@pytest.fixture
def cluster(postgres, seaweed, monkeypatch, tmp_path):
    use_s3(seaweed, monkeypatch)
    with (
        closing(Database.postgres(postgres.new_database())) as database,
        closing(EdgeVectorStore(tmp_path / "cluster-vectors", lambda: None)) as vectors,
    ):
        yield Place(database, BlobStore.at(seaweed.new_prefix()), vectors)


def answers(folder):
    with aspectkg.open_graph(folder) as graph:
        assert graph.check().problems == []
        found = [(image.id, image.score) for image in graph.search(image=picture(3)).images]
        return contents(graph), searchable(graph), found


def everything(folder):
    with untouched(folder) as place:
        metadata, blobs = place.stores.metadata, place.blobs
        return {
            "spaces": metadata.spaces(),
            "entries": [
                dict(place.vectors.entries(s)) for s in (SKETCHES, metadata.spaces()[IMAGES])
            ],
            "crop": place.vectors.get(SKETCHES, ["cd"])["cd"].tolist(),
            "blocked": set(metadata.blocked_images()),
            "model": blobs.get(metadata.model("a")),
            "profiles": {key: blobs.get(key) for key in blobs.keys("derived")},
            "versions": metadata.versions(None),
            "jobs": SqlJobStore(place.database).page(100, 0),
        }


def fingerprint(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and hashlib.md5(path.read_bytes()).digest())
        for path in [folder, *folder.rglob("*")]
    }


def before_first_call(monkeypatch, owner, method, action):
    def hooked(*arguments):
        monkeypatch.setattr(owner, method, original)
        action()
        return original(*arguments)

    original = getattr(owner, method)
    monkeypatch.setattr(owner, method, hooked)


def interrupt():
    raise KeyboardInterrupt


def test_the_commands_copy_a_graph_whole_without_its_model(folder, tmp_path):
    saved, restored, no_model = tmp_path / "saved", tmp_path / "new", {"ASPECTKG_DEVICE": "none"}
    copied = run_json("backup", saved, "--graph", folder, **no_model)
    assert copied == {"entities": 2, "images": 5, "vectors": 7, "vanished": 0, "problems": []}
    assert run_json("restore", saved, "--graph", restored, **no_model) == copied
    assert len(everything(folder)["profiles"]) == 2
    assert everything(restored) == everything(folder)
    assert answers(restored) == answers(folder)
    assert not (saved / "blobs/uploads").exists()
    assert "graph.db" in run("restore", saved, "--graph", restored, status=1).stderr
    assert "either" in run("backup", saved, "--graph", folder, "--cluster", status=1).stderr


def test_a_graph_moves_to_a_cluster_and_back(folder, cluster, tmp_path):
    jobs = SqlJobStore(cluster.database)
    job = jobs.create(JobRequest(kind="check"))
    jobs.record(job.id, [JobItem(kind="image", item="old", status="problem")])
    with pytest.raises(InvalidInputError, match="active jobs: 1"):
        copy_graph(untouched(folder), into_cluster(nullcontext(cluster)))
    jobs.set_status(job.id, "done")
    copy_graph(untouched(folder), into_cluster(nullcontext(cluster)))
    copy_graph(nullcontext(cluster), new_folder(tmp_path / "back"))
    assert everything(tmp_path / "back") == everything(folder)
    assert answers(tmp_path / "back") == answers(folder)
    with pytest.raises(InvalidInputError, match="entities: 2"):
        copy_graph(untouched(folder), into_cluster(nullcontext(cluster)))

    # New rows get new ids.
    metadata = SqlMetadata(cluster.database)
    article = metadata.articles(metadata.find_entity("Dam").id)[0]
    job = jobs.create(JobRequest(kind="check"))
    metadata.put_articles(job.id, [article.model_copy(update={"title": "Weir", "id": "weir"})])
    assert metadata.find_entity("Weir")


def test_the_commands_reach_a_cluster_by_its_settings(
    folder, postgres, seaweed, monkeypatch, tmp_path
):
    use_s3(seaweed, monkeypatch)
    settings = {
        "ASPECTKG_DATABASE_URL": postgres.new_database(),
        "ASPECTKG_BLOB_URL": seaweed.new_prefix(),
        "ASPECTKG_VECTORS_FOLDER": str(tmp_path / "cluster-vectors"),
        "ASPECTKG_RETRIEVAL_ADDRESS": f"127.0.0.1:{free_ports(1)[0]}",
        "ASPECTKG_SERVICE_SECRET": "a-secret-for-this-test-only",
    }
    with subprocess.Popen([*COMMAND, "run", "retrieval"], env=os.environ | settings) as retrieval:
        try:
            run("restore", folder, "--cluster", **settings)
            run("backup", tmp_path / "back", "--cluster", **settings)
        finally:
            retrieval.terminate()
    assert everything(tmp_path / "back") == everything(folder)


def test_a_cluster_with_files_is_refused_and_keeps_them(folder, cluster):
    image = cluster.blobs.put_image(picture(9))
    with pytest.raises(InvalidInputError, match="1 image file"):
        copy_graph(untouched(folder), into_cluster(nullcontext(cluster)))
    assert cluster.blobs.image_ids() == [image]


def test_an_interrupted_restore_shows_nothing_and_can_be_run_again(folder, cluster, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        copy_graph(untouched(folder), into_cluster(nullcontext(cluster)), lambda _: interrupt())
    assert len(cluster.blobs.image_ids()) == 5
    assert cluster.stores.metadata.versions(None) == cluster.stores.metadata.spaces() == {}
    with aspectkg.open_graph(folder) as graph:
        graph.remove("Dam")
    copy_graph(untouched(folder), into_cluster(nullcontext(cluster)))
    assert set(cluster.blobs.image_ids()) == stored_files(folder)
    assert len(list(cluster.vectors.entries(cluster.stores.metadata.spaces()[IMAGES]))) == 4


def test_an_interrupted_backup_is_no_graph_and_can_be_run_again(folder, tiny, tmp_path):
    saved = tmp_path / "saved"
    with pytest.raises(KeyboardInterrupt):
        copy_graph(embedded(folder, tiny), new_folder(saved), lambda _: interrupt())
    with pytest.raises(NotFoundError):
        aspectkg.open_graph(saved)
    with pytest.raises(NotFoundError, match="never finished"):
        copy_graph(untouched(saved), new_folder(tmp_path / "new"))
    copy_graph(embedded(folder, tiny), new_folder(saved))
    assert answers(saved) == answers(folder)


def test_a_folder_with_other_files_is_refused_and_unchanged(folder, tiny, pages):
    before = fingerprint(pages)
    with pytest.raises(InvalidInputError, match=r"not empty: it has 1\.png"):
        copy_graph(embedded(folder, tiny), new_folder(pages))
    assert fingerprint(pages) == before


@pytest.mark.parametrize(
    ("step", "entities"), [("put_images", 2), ("put_articles", 2), ("chores", 3)]
)
def test_a_backup_at_each_step_of_a_build_is_clean(live, tmp_path, monkeypatch, step, entities):
    (graph, place), saved = live, tmp_path / "saved"
    write_page(tmp_path / "q/a.html", "Mill", {"Race": [7]}, revision=2)
    write_page(tmp_path / "q/b.html", "Weir", {"Sill": [8, 5]})
    before_first_call(
        monkeypatch, SqlMetadata, step, lambda: copy_graph(nullcontext(place), new_folder(saved))
    )
    job = graph.build(tmp_path / "q")
    assert job.ok
    assert len(answers(saved)[0]) == entities
    with aspectkg.open_graph(saved) as copy:
        assert copy.job(job.id).status == "interrupted"
        copy.build(tmp_path / "q")
        assert (contents(copy), searchable(copy)) == (contents(graph), searchable(graph))


def test_what_is_deleted_after_the_snapshot_is_left_out(live, pages, tmp_path, monkeypatch):
    (graph, place), saved = live, tmp_path / "saved"

    def delete():
        graph.remove_image(image_id(1))
        graph.remove("Dam")

    before_first_call(monkeypatch, SqlMetadata, "spaces", delete)
    copied = copy_graph(nullcontext(place), new_folder(saved))
    assert (copied.images, copied.vanished, copied.problems) == (3, 2, [])
    assert len(answers(saved)[0]) == 2
    with aspectkg.open_graph(saved) as copy:
        copy.build(pages)
    assert stored_files(saved) == set(map(image_id, (2, 3, 4, 5)))


def test_what_the_source_has_lost_is_reported(folder, tiny, tmp_path):
    files = {path.name: path for path in folder.glob("blobs/images/*/*")}
    files[image_id(1)].unlink()
    files[image_id(3)].write_bytes(b"damaged")
    with embedded(folder, tiny) as place:
        place.vectors.delete(place.stores.metadata.spaces()[IMAGES], [image_id(5)])
    problems = run_json("backup", tmp_path / "saved", "--graph", folder, status=1)["problems"]
    assert {item["item"]: item["reason"] for item in problems} == {
        image_id(1): "missing_file",
        image_id(3): "damaged_file",
        image_id(5): "missing_vector",
    }
    with aspectkg.open_graph(tmp_path / "saved") as copy:
        assert copy.check(repair=True).counts.repaired == 3
        assert copy.check().problems == []


def test_an_old_read_only_backup_is_restored_and_unchanged(tmp_path):
    stored = Path(__file__).parent.parent / "stored"
    with tarfile.open(stored / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    saved = tmp_path / "graph"
    paths = list(fingerprint(saved))
    for path in paths:
        path.chmod(0o555)
    before = fingerprint(saved)
    copy_graph(untouched(saved), new_folder(tmp_path / "new"))
    assert fingerprint(saved) == before
    for path in paths:
        path.chmod(0o755)
    shutil.rmtree(saved)
    assert_holds(answers(tmp_path / "new")[0], json.loads((tmp_path / "contents.json").read_text()))


def test_a_served_graph_is_refused(folder, tiny, tmp_path):
    with serving(folder):
        for source in (embedded(folder, tiny), untouched(folder)):
            with pytest.raises(UnavailableError, match="Stop it"):
                copy_graph(source, new_folder(tmp_path / "saved"))
    assert not (tmp_path / "saved").exists()
