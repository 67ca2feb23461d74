import csv
import json

import openpyxl
import pytest
from typer.testing import CliRunner

import aspectkg
from aspectkg.classifying import Scheme
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg_cli.main import app
from tests.collection.support import (
    EX,
    ROWS,
    load,
    review_and_reload,
    values,
    write_collection,
)
from tests.support import serving

SCHEME = Scheme(labels=["velvet", "damask"])


def test_a_round_in_one_process(graph, tmp_path):
    review_and_reload(graph, tmp_path)
    assert graph.check().problems == []


def test_a_round_over_http_and_grpc(tmp_path, tiny):
    with serving(tmp_path / "graph", ASPECTKG_IMAGE_MODEL=tiny.image_model) as server:
        for url in (server.url, server.grpc_url):
            with aspectkg.open_graph(url) as graph:
                review_and_reload(graph, tmp_path)
                for entity in graph.entities().entities:
                    graph.remove(entity.id)
                assert values(graph) == []


def test_a_curators_value_has_the_last_word(graph, tmp_path):
    load(graph, write_collection(tmp_path))
    graph.fill("technique", SCHEME)
    graph.review_attribute("Panel", "technique", "velvet", "accepted")
    load(graph, write_collection(tmp_path, [[*row[:4], "damask"] for row in ROWS[1:4]]))
    assert graph.fill("technique", SCHEME).counts.classified == 0
    assert values(graph, "museum:3") == [("3", "damask", "curator")]
    assert values(graph, "Panel") == [("2", "damask", "curator"), ("2", "velvet", "accepted")]
    with pytest.raises(InvalidInputError, match="curator's value"):
        graph.review_attribute("museum:3", "technique", "damask", "rejected")
    with pytest.raises(NotFoundError, match="no predicted technique 'lace'"):
        graph.review_attribute("Panel", "technique", "lace", "accepted")
    with pytest.raises(NotFoundError, match="museum"):
        graph.fill("technique", SCHEME, collection="musem")


def run(*arguments):
    """In this process, which has the models loaded."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def test_the_commands(tmp_path, tiny, monkeypatch):
    file = write_collection(tmp_path, [[*row[:3], "", row[4]] for row in ROWS])
    (tmp_path / "m.toml").write_text('collection = "museum"\nid = "Inv. no"\nname = "Title"\n')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASPECTKG_IMAGE_MODEL", tiny.image_model)
    fields = ("--description", "Notes", "--property", "weave=Technique")
    job = run_json("load", file, "--mapping", "m.toml", "--thesaurus", "terms.ttl", *fields)
    assert job["counts"]["added"] == 4
    asked = ("--property", "weave", "--labels", "velvet,damask", "--thesaurus", "terms.ttl")
    assert run_json("classify", *asked)["counts"]["predicted"] == 2
    run("decide", "accept", "museum:3", "weave", f"{EX}damask")
    _, waiting = run("attributes", "--status", "predicted").stdout.splitlines()
    assert waiting.split()[:4] == ["museum:2", "weave", "velvet", "predicted"]

    run("export", "attributes", "--out", "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as written:
        rows = [(r["id"], r["name"], r["uri"], r["status"]) for r in csv.DictReader(written)]
    assert rows == [
        ("001", "Cope", f"{EX}cisele", "curator"),
        ("3", "'=Cover", f"{EX}damask", "accepted"),
        ("4", "4", f"{EX}damask", "curator"),
        ("4", "4", "", "curator"),
    ]
    run("export", "attributes", "--out", "out.xlsx", "--status", "accepted")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(cell.value, cell.data_type) for cell in row[1:3]] == [("3", "s"), ("=Cover", "s")]
