import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import aspectkg
from aspectkg_cli.commands import COMMANDS
from aspectkg_cli.main import app
from tests.graph.support import image_id, picture, write_page, write_records
from tests.support import COMMAND, run, run_json, serving


def test_json_has_the_documented_shapes(sample_folder):
    where = {"ASPECTKG_GRAPH": str(sample_folder)}
    entities = run_json("entities", **where)["entities"]
    assert {"id": "records:cat", "name": "Cat"}.items() <= entities[0].items()
    aspects = run_json("aspects", "cat", **where)["aspects"]
    assert [(a["path"], a["image_count"]) for a in aspects] == [(["Senses"], 1), (["Diet"], 0)]
    listed = run_json("images", "garden", "--limit", 1, "--offset", 1, **where)
    assert ([i["aspects"] for i in listed["images"]], listed["next_offset"]) == ([[["Paths"]]], 2)
    (found,) = run_json("search", "a kitten", "--limit", 1, **where)["images"]
    assert {"id", "aspects", "score", "caption", "source_url", "licence"} <= found.keys()
    assert found["aspects"] == [["Senses"]]


def test_commands_that_need_no_model_import_no_torch(own_folder, sample):
    for command in (
        ["entities"],
        ["images", "cat"],
        ["build", sample],
        ["check"],
        ["remove", "cat"],
    ):
        imports = run(*command, "--graph", own_folder, PYTHONPROFILEIMPORTTIME="1").stderr
        assert "sqlalchemy" in imports
        assert "torch" not in imports


def test_a_command_imports_only_what_it_uses(sample_folder, server):
    def imported(*arguments):
        return run(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr

    assert "numpy" not in imported("--help")
    assert "aspectkg_crawler" not in imported("entities", "--graph", sample_folder)
    assert "sqlalchemy" not in imported("entities", "--graph", server.folder)


def test_every_command_has_its_help_and_its_line_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    for name in (name for panel in COMMANDS.values() for name in panel):
        shown = CliRunner().invoke(app, [name, "--help"], catch_exceptions=False)
        assert (shown.exit_code, f" {name} [OPTIONS]" in shown.output) == (0, True)
        assert f"`{name}" in manual


def test_errors_name_the_cause_and_fail(sample_folder, tmp_path):
    error = run_json("aspects", "Cofee", "--graph", sample_folder, status=1)["error"]
    assert (error["code"], error["candidates"]) == ("not_found", ["Coffee"])
    assert "no graph at" in run("entities", "--graph", tmp_path / "typo", status=1).stderr
    assert not (tmp_path / "typo").exists()
    setting = run("entities", "--graph", sample_folder, status=1, ASPECTKG_MAX_TEXT_CHARS="lots")
    assert "ASPECTKG_MAX_TEXT_CHARS" in setting.stderr
    assert "absent.html" in run("build", "absent.html", cwd=tmp_path, status=1).stderr


def test_harvested_text_reaches_the_terminal_as_text(tmp_path):
    records = write_records(tmp_path / "a.jsonl", {"name": "[red]Mill\x1b]0;x\x07", "text": "A."})
    run("build", records, cwd=tmp_path)
    shown = run("entities", cwd=tmp_path).stdout
    assert "[red]Mill" in shown
    assert "\x1b" not in shown


def test_embed_writes_arrays_and_reports_broken_files(tmp_path, tiny):
    (tmp_path / "in/deep").mkdir(parents=True)
    for name, data in {"a.png": picture(1), "b.jpg": b"no", "deep/C.PNG": picture(2)}.items():
        (tmp_path / "in" / name).write_bytes(data)
    (tmp_path / "in/notes.txt").write_text("Not a picture.")
    model = {"ASPECTKG_IMAGE_MODEL": tiny.image_model}
    result = run_json("embed", "in", "--out", "v.npz", cwd=tmp_path, **model)
    assert [problem["item"] for problem in result["problems"]] == ["b.jpg"]
    arrays = np.load(tmp_path / "v.npz")
    assert (list(arrays["files"]), arrays["vectors"].shape) == (["a.png", "deep/C.PNG"], (2, 24))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "v.npz"]


def test_embed_keeps_the_order_with_several_calls_under_way(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr("aspectkg_embedding.images.ImageEncoder.calls_at_once", 3)
    monkeypatch.setattr("aspectkg_cli.picture_batches.BYTES_PER_CALL", 1)
    monkeypatch.setenv("ASPECTKG_IMAGE_MODEL", tiny.image_model)
    for number in range(8):
        (tmp_path / f"{number}.png").write_bytes(picture(number % 2))
    command = ["embed", str(tmp_path), "--out", str(tmp_path / "v.npz")]
    CliRunner().invoke(app, command, catch_exceptions=False)
    vectors = np.load(tmp_path / "v.npz")["vectors"]
    assert np.isclose(vectors, vectors[0], atol=1e-5).all(axis=1).tolist() == [True, False] * 4


def test_commands_work_while_a_server_has_the_graph(tmp_path, tiny):
    folder = tmp_path / "graph"
    write_page(tmp_path / "p/a.html", "Mill", {"Wheel": [1, 2]})
    with serving(folder, ASPECTKG_IMAGE_MODEL=tiny.image_model) as server:
        assert (folder / "owner.json").stat().st_mode & 0o077 == 0
        assert run_json("build", "p", "--graph", "graph", cwd=tmp_path)["counts"]["embedded"] == 2
        run("review", "reject", image_id(1), "mill", "--graph", folder)
        run("search", "--image", tmp_path / "p/1.png", "--url", server.url, "--out", tmp_path / "o")
        assert [file.read_bytes() for file in (tmp_path / "o").iterdir()] == [picture(2)]
        records = write_records(tmp_path / "p/b.jsonl", {"name": "Kiln", "images": ["1.png"]})
        assert "give the file's folder" in run("build", records, "--url", server.url).stderr
        run("evaluate", "--url", server.url, status=1)
        assert "it takes at least" in run("jobs", "--url", server.url).stdout
        assert run_json("check", "--graph", folder)["ok"]
        assert "already serves" in run("serve", "--graph", folder, status=1).stderr
        refusal = run(
            "search", "x", "--graph", folder, status=1, ASPECTKG_IMAGE_MODEL="RN50/openai"
        )
        assert "not RN50/openai" in refusal.stderr
        server.process.kill()
        server.process.wait()
        assert run_json("remove", "mill", "--graph", folder)["images"] == 2


def test_a_second_process_reads_at_once_and_waits_to_write(own_folder):
    with aspectkg.open_graph(own_folder) as owner:
        owner.check()
        assert run_json("entities", "--graph", own_folder)["total"] == 5
        impatient = run("check", "--graph", own_folder, status=1, ASPECTKG_LOCK_TIMEOUT="0")
        assert f"process {os.getpid()}" in impatient.stderr
        with aspectkg.open_graph(own_folder) as again:
            assert again.check().ok
        command = [*COMMAND, "remove", "cat", "--graph", str(own_folder)]
        waiting = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "Waiting for" in waiting.stderr.readline()
        assert owner.entities().total == 5
    waiting.communicate()
    assert waiting.returncode == 0
    assert run_json("entities", "--graph", own_folder)["total"] == 4


def test_the_demo_runs(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "demo", tmp_path / "demo")
    shown = subprocess.check_output([sys.executable, "-m", "demo"], cwd=tmp_path, text=True)
    assert "galaxies" in shown.partition("stars in the night sky")[2].splitlines()[2]
    launch, crew = shown.split("$ aspectkg link")[1:]
    assert ("Falcon" in launch, "Falcon" in crew, "Collins" in crew) == (True, False, True)
