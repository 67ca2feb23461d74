"""A graph stored by any release opens whole in this one."""

import json
import tarfile
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import aspectkg
from aspectkg_kg.database import Database
from aspectkg_kg.schema import FORMAT_VERSION, metadata
from tests.graph.support import contents, enrichments, image_id


def assert_holds(now, then):
    """Fields may be added, but nothing may change."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_graph_opens_whole(version, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with aspectkg.open_graph(tmp_path / "graph") as graph:
        assert_holds(contents(graph), json.loads((tmp_path / "contents.json").read_text()))
        if version > 1:
            assert_holds(
                enrichments(graph), json.loads((tmp_path / "enrichments.json").read_text())
            )
        found = graph.search(image=(tmp_path / "query.png").read_bytes(), types="dam").images
        assert (len(found), found[0].score) == (2, pytest.approx(1, abs=0.02))
        assert graph.check().problems == []


def test_an_old_graph_in_a_read_only_folder_is_read_and_left_alone(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    before = (tmp_path / "graph/graph.db").read_bytes()
    # No mode makes a folder read-only for root.
    monkeypatch.setattr("os.access", lambda path, _: path != tmp_path / "graph")
    with aspectkg.open_graph(tmp_path / "graph") as graph:
        assert [entity.name for entity in graph.iter_entities()] == ["Mill", "Weir"]
        with pytest.raises(aspectkg.AspectKGError, match="readonly"):
            graph.review("Mill", image_id(1), "rejected")
    assert (tmp_path / "graph/graph.db").read_bytes() == before


def test_migrations_give_the_schema(tmp_path):
    database = Database.sqlite(tmp_path / "graph.db")
    with database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == str(FORMAT_VERSION)
        assert compare_metadata(context, metadata) == []
    database.close()
