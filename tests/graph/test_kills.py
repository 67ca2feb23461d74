"""A build is killed at every write and at arbitrary moments, then run again."""

import itertools
import multiprocessing
import os
import random
import shutil
import signal

import pytest

import aspectkg
from aspectkg.blobs import BlobStore
from aspectkg_kg.service import SqlMetadata
from aspectkg_retrieval.edge import EdgeVectorStore
from tests.graph.support import contents, searchable, stored_files, write_page

WRITES = {
    BlobStore: ["put_image", "delete_images"],
    EdgeVectorStore: ["_empty_staging", "upsert", "set_tags", "delete"],
    SqlMetadata: ["set_space", "put_images", "put_articles", "drop_unused_images", "finish_chores"],
}


def build_and_die(folder, source, settings, write, delay):
    """Dies after the given write, or that long into what follows it."""
    counter = itertools.count()

    def counted(method):
        def call(*arguments):
            result = method(*arguments)
            if next(counter) == write:
                if not delay:
                    os.kill(os.getpid(), signal.SIGKILL)
                # The kernel ends the process, so this also strikes inside native code.
                signal.setitimer(signal.ITIMER_REAL, delay)
            return result

        return call

    for kind, names in WRITES.items():
        for name in names:
            setattr(kind, name, counted(getattr(kind, name)))
    with aspectkg.open_graph(folder, create=True, settings=settings) as graph:
        graph.build(source)


def state(folder, source, settings):
    with aspectkg.open_graph(folder, create=True, settings=settings) as graph:
        graph.build(source)
        assert graph.check().problems == []
        assert {job.status for job in graph.jobs().jobs} <= {"done", "interrupted"}
        # A kill inside a write can leave its draft, which has a suffix and is no image.
        files = {name for name in stored_files(folder) if "#" not in name}
        return contents(graph), searchable(graph), files


@pytest.mark.parametrize("update", [False, True], ids=["first build", "update"])
def test_building_again_gives_the_uninterrupted_graph(tmp_path, tiny, update):
    write_page(tmp_path / "old/a.html", "Mill", {"": [1], "Wheel": [2]})
    write_page(tmp_path / "new/a.html", "Mill", {"Wheel": [1], "Roof": [3]}, revision=2, item="Q7")
    write_page(tmp_path / "new/b.html", "Weir", {"Fish": [3, 4]})
    (tmp_path / "new/4.png").write_bytes(b"broken")
    source, start = tmp_path / "new", tmp_path / "start"
    start.mkdir()
    before = state(start, tmp_path / "old", tiny)[0] if update else {}
    expected = state(shutil.copytree(start, tmp_path / "clean"), source, tiny)

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch", "alembic.command", "aspectkg_cli.wiring"])
    chance = random.Random(0)
    for write in itertools.count():
        exits = []
        for delay in (0, chance.uniform(0.0005, 0.02)):
            folder = shutil.copytree(start, tmp_path / "killed")
            child = context.Process(target=build_and_die, args=(folder, source, tiny, write, delay))
            child.start()
            child.join()
            exits.append(child.exitcode)
            with aspectkg.open_graph(folder, settings=tiny) as graph:
                seen = contents(graph)
                assert seen in (before, expected[0])
                shown = {key: sorted(i["id"] for i in e["images"]) for key, e in seen.items()}
                assert searchable(graph) == shown
            assert state(folder, source, tiny) == expected, (write, delay)
            shutil.rmtree(folder)
        if exits[0] == 0:
            break
        assert exits[0] == -signal.SIGKILL
    assert write >= 10
