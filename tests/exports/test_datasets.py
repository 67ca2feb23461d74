import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pathvalidate import validate_filename

import aspectkg
from aspectkg import exports
from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from aspectkg.exports import Selection, parquet
from aspectkg.exports.folders import CREDITS, Siblings
from aspectkg.names import fold
from tests.exports.support import (
    AWKWARD,
    each_folder_writer,
    harbour,
    load_lines,
    load_rows,
    load_samples,
    pairs,
    shown,
)
from tests.graph.support import image_id, picture, write_records
from tests.support import run, run_json


@pytest.fixture
def port(graph, tmp_path):
    harbour(graph, tmp_path / "in")
    return graph


def test_every_transport_exports_the_graphs_images_and_vectors(sample_graph, tmp_path):
    done = exports.write_webdataset(sample_graph, tmp_path / "out", vectors=True, shard_size=4)
    samples, expected = load_samples(tmp_path / "out"), pairs(sample_graph)
    assert sorted((s["json"]["entity_id"], s["json"]["image_id"]) for s in samples) == expected
    assert (done.images, done.problems) == (len(expected), [])
    assert len(list((tmp_path / "out").iterdir())) == -(-len(expected) // 4)
    last = sample_graph.image(samples[-1]["json"]["image_id"])
    assert (samples[-1]["txt"], samples[-1]["json"]["credit"]) == (last.caption, last.credit)
    fresh = sample_graph.embed([sample_graph.image_bytes(last.id)]).vectors[0]
    assert samples[-1]["npy"] @ fresh > 0.99

    assert sample_graph.image_vectors(["0" * 64, last.id]).image_ids == [last.id]
    assert sample_graph.image_vectors([]).image_ids == []
    with pytest.raises(TooLargeError):
        sample_graph.image_vectors([last.id] * 1001)


@pytest.mark.parametrize("kind", ["parquet", "imagefolder"])
def test_datasets_loads_the_rows(port, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_PER_GROUP", 2)
    monkeypatch.setattr(parquet, "_GROUPS_PER_FILE", 2)
    done = getattr(exports, f"write_{kind}")(port, tmp_path / "out", vectors=True)
    rows = list(load_rows(kind, tmp_path / "out", tmp_path / "cache"))
    assert sorted((row["entity_id"], row["image_id"]) for row in rows) == pairs(port)
    assert (done.entities, done.images) == (2, 6)
    assert [row["media_type"] for row in rows if row["converted"]] == ["image/jpeg"]
    assert all(row["image"].width >= 120 and row["credit"] for row in rows)
    of_port = {row["image_id"]: row for row in rows if row["entity"] == "Port"}
    assert of_port[image_id(2)]["aspects"] == [["Ships"], ["Ships", "Cranes"]]
    assert of_port[image_id(2)]["credit"] == "Studio 2, CC BY 4.0"
    assert of_port[image_id(1)]["links"][0]["author"].split() == AWKWARD.split()
    assert np.dot(of_port[image_id(3)]["vector"], port.embed([picture(3)]).vectors[0]) > 0.9999


def test_filters_and_decisions_hold(port, tmp_path):
    def exported(name, **filters):
        exports.write_webdataset(port, tmp_path / name, Selection(**filters))
        return {(s["json"]["entity"][:4], s["txt"]) for s in load_samples(tmp_path / name)}

    assert exported("a", licences="cc0") == {("Port", "Picture 3"), ("Boat", "Picture 2")}
    assert exported("b", licences="cc0", types="Craft") == {("Boat", "Picture 2")}
    port.review("Port", image_id(1), "rejected")
    port.remove_image(image_id(3))
    assert exported("c", entities=["port", "Q44782"]) == {("Port", "Picture 2")}
    assert port.image_vectors([image_id(1), image_id(3)]).image_ids == []
    with pytest.raises(InvalidInputError, match="no images"):
        exported("d", entities="Port", types="craft")
    with pytest.raises(NotFoundError, match="Port"):
        exported("d", entities="Portt")
    assert not (tmp_path / "d").exists()


@each_folder_writer
def test_an_export_is_whole_and_spares_what_is_there(port, tmp_path, write):
    (out := tmp_path / "exports" / "out").mkdir(parents=True)

    def interrupt(done):
        if done.images == 3:
            raise KeyboardInterrupt

    for target in (out, out.with_name("new")):
        with pytest.raises(KeyboardInterrupt):
            write(port, target, on_progress=interrupt)
    assert list(out.parent.rglob("*")) == [out]

    next(tmp_path.glob(f"graph/blobs/images/*/{image_id(1)}")).unlink()
    next(tmp_path.glob(f"graph/blobs/images/*/{image_id(4)}")).write_bytes(picture(4)[:50])
    done = write(port, out)
    left_out = {problem.item: problem.reason for problem in done.problems}
    assert (done.images, left_out) == (4, {image_id(1): "missing", image_id(4): "broken"})

    written = sorted(out.rglob("*"))
    with pytest.raises(InvalidInputError, match="new or empty"):
        write(port, out)
    assert written and sorted(out.rglob("*")) == written


def test_build_reads_the_folders_back(port, tmp_path, tiny):
    names = ["AC/DC", ".NET", "CON", "Apple Inc.", "x-files", "en.wikipedia.org", "50%20?", CREDITS]
    aspects = [{"name": name, "images": [shown(1)]} for name in names]
    records = [{"name": name, "aspects": aspects} for name in names]
    assert port.build(write_records(tmp_path / "in/names.jsonl", *records)).ok

    def places(graph):
        return {
            (fold(entity.name), tuple(map(fold, link.path)), image.id): link.licence
            for entity in graph.iter_entities()
            for image in graph.iter_images(entity.id)
            for link in image.links
        }

    def rebuilt(name):
        with aspectkg.open_graph(tmp_path / name, create=True, settings=tiny) as again:
            assert again.build(tmp_path / "out").problems == []
            return places(again)

    exports.write_folders(port, tmp_path / "out")
    cranes = tmp_path / "out/Port/Ships/Cranes" / f"{image_id(3)[:32]}.png"
    assert cranes.read_bytes() == picture(3)
    assert rebuilt("credited") == places(port)
    (tmp_path / "out" / CREDITS).unlink()
    assert rebuilt("bare").keys() == places(port).keys()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text() | st.text("aAıI._ /é\u0301"), max_size=6))
@example(["..", ".", "nul.txt", "COM¹", "a" * 300, "a" * 301, "語" * 99, "I", "ı", "i", "", "A:"])
def test_names_are_valid_everywhere_and_never_collide(names):
    siblings = Siblings()
    chosen = [siblings.add(name, "the same") for name in names * 2]
    for name in chosen:
        validate_filename(name, platform="universal")
        assert not name.startswith(".")
    for same in (str.upper, fold):
        assert len(set(map(same, chosen))) == len(chosen)


def test_the_command_filters_and_reports(sample_folder, tmp_path):
    options = "--graph", sample_folder, "--out", tmp_path / "out"
    done = run_json("export", "folders", *options, "--type", "activity", "--licence", "cc0")
    records = load_lines(tmp_path / "out" / CREDITS)
    assert [record["name"] for record in records] == ["Photography"]
    assert done["images"] == len(list(tmp_path.glob("out/Photography/**/*.*"))) > 0
    assert "new or empty" in run("export", "parquet", *options, status=1).stderr
