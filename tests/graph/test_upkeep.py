"""`check`, and changing the model."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import aspectkg
from aspectkg import errors
from aspectkg.blobs import BlobStore
from aspectkg.settings import Settings
from aspectkg.vectors import IMAGES, Space
from aspectkg_kg.service import SqlMetadata
from aspectkg_retrieval.edge import EdgeVectorStore
from tests.graph.support import (
    contents,
    ids,
    image_id,
    picture,
    searchable,
    stored_files,
    write_page,
)
from tests.support import make_model


@pytest.fixture
def page(tmp_path):
    return write_page(tmp_path / "p/a.html", "Mill", {"": [1], "Wheel": [2, 3]})


@pytest.fixture
def folder(tmp_path, tiny, page):
    with aspectkg.open_graph(tmp_path / "graph", create=True, settings=tiny) as graph:
        graph.build(page)
    return tmp_path / "graph"


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "graph.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute(statement)


def file_of(folder, seed):
    return next(folder.glob(f"blobs/images/*/{image_id(seed)}"))


DAMAGE = {
    "missing_file": lambda g: file_of(g, 2).unlink(),
    "damaged_file": lambda g: file_of(g, 2).write_bytes(picture(2)[::-1]),
    "stray_file": lambda g: BlobStore.in_folder(g / "blobs").put_image(picture(9)),
    "missing_vector": lambda g: shutil.rmtree(g / "vectors"),
    "damaged_collection": lambda g: next(g.glob("vectors/*/segments/*/segment.json")).write_text(
        ""
    ),
    "stray_collection": lambda g: (g / "vectors" / f"images-{'0' * 16}").mkdir(),
    "stray_vector": lambda g: sql(g, "DELETE FROM images"),
    "unused": lambda g: sql(g, "DELETE FROM entities"),
    "stale_tags": lambda g: sql(g, """UPDATE links SET licence = 'CC0'"""),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_check_finds_damage_and_repairs_it(folder, page, reason):
    DAMAGE[reason](folder)
    with aspectkg.open_graph(folder) as graph:
        for _ in range(2):
            found = graph.check()
            assert not found.ok
            assert reason in {problem.reason for problem in found.problems}
        assert graph.check(repair=True).ok
        assert graph.check().problems == []
        if reason != "stray_vector":
            graph.build(page)
            assert list(searchable(graph).values()) == [sorted(map(image_id, (1, 2, 3)))]
            assert stored_files(folder) == set(map(image_id, (1, 2, 3)))


def test_lost_vectors_are_an_error_and_not_an_empty_answer(folder, page):
    shutil.rmtree(folder / "vectors")
    with (
        aspectkg.open_graph(folder) as graph,
        pytest.raises(errors.UnavailableError, match="check"),
    ):
        graph.search("a wheel")
    with (
        aspectkg.open_graph(folder) as graph,
        pytest.raises(errors.UnavailableError, match="check"),
    ):
        graph.build(page)


def test_another_model_is_refused_by_name_until_the_graph_changes_over(
    folder, page, tiny, tmp_path
):
    other = Settings(image_model=make_model(tmp_path / "other", seed=1))
    with aspectkg.open_graph(folder, settings=other) as graph:
        before = contents(graph)
        for call in (lambda: graph.search("x"), lambda: graph.build(page)):
            with pytest.raises(errors.IncompatibleGraphError) as caught:
                call()
            assert tiny.image_model in str(caught.value)
            assert other.image_model in str(caught.value)
        shutil.rmtree(page.parent)
        assert graph.reembed().counts.embedded == 3
    with aspectkg.open_graph(folder) as graph:
        best = graph.search(image=picture(2), aspect="Wheel").images[0]
        assert (best.id, best.score) == (image_id(2), pytest.approx(1, abs=0.01))
        assert contents(graph) == before
        assert graph.check().ok


def test_a_takedown_reaches_the_space_of_an_interrupted_change_of_model(
    folder, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise errors.OutageError("Interrupted.")

    other = Settings(image_model=make_model(tmp_path / "other", seed=1))
    with aspectkg.open_graph(folder, settings=other) as graph, monkeypatch.context() as patch:
        patch.setattr(SqlMetadata, "set_space", interrupt)
        with pytest.raises(errors.OutageError):
            graph.reembed()
    with aspectkg.open_graph(folder) as graph:
        graph.remove_image(image_id(2))
    with closing(EdgeVectorStore(folder / "vectors", lambda: None)) as vectors:
        unfinished = vectors.entries(Space(name=IMAGES, model=other.image_model))
        assert set(dict(unfinished)) == {image_id(1), image_id(3)}
    with aspectkg.open_graph(folder, settings=other) as graph:
        assert graph.reembed().counts.embedded == 0
        assert ids(graph.search("x", aspect="Wheel")) == [image_id(3)]
        assert graph.check().ok


def test_tags_written_over_another_process_s_newer_ones_are_mended(folder, monkeypatch):
    set_tags = EdgeVectorStore.set_tags

    def overtaken(*arguments):
        monkeypatch.undo()
        graph.review("Mill", image_id(2), None)
        sql(folder, "DELETE FROM chores")  # The other process has done them all.
        set_tags(*arguments)

    with aspectkg.open_graph(folder) as graph:
        graph.review("Mill", image_id(2), "rejected")
        monkeypatch.setattr(EdgeVectorStore, "set_tags", overtaken)
        assert image_id(2) in ids(graph.search("x", aspect="Wheel"))


def test_a_model_that_does_not_load_changes_nothing(folder, page, tmp_path, tiny):
    wrong = Settings(image_model=f"local-dir:{tmp_path / 'absent'}")
    with aspectkg.open_graph(folder, settings=wrong) as graph, pytest.raises(errors.ModelError):
        graph.reembed()
    with (
        aspectkg.open_graph(tmp_path / "new", create=True, settings=wrong) as graph,
        pytest.raises(errors.ModelError),
    ):
        graph.build(page)
    for target in (folder, tmp_path / "new"):
        with aspectkg.open_graph(target, settings=tiny) as graph:
            graph.build(page)
            assert len(ids(graph.search("x"))) == 3


def test_a_newer_format_is_refused_by_name(folder):
    sql(folder, "UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(errors.IncompatibleGraphError, match="format 99"):
        aspectkg.open_graph(folder)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "graph.db").write_text("Something else entirely. " * 50)
    with pytest.raises(errors.UnavailableError, match=r"graph\.db.*not a database"):
        aspectkg.open_graph(tmp_path)
