"""What only Qdrant Edge does: segments, and the quantised copy."""

import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from aspectkg.settings import DEFAULT_IMAGE_MODEL
from aspectkg.vectors import Space, unit
from aspectkg_retrieval import edge
from aspectkg_retrieval.similarity.vocabulary import SHIPPED
from tests.stores.test_vectors import SPACE, points


def opened(folder):
    return closing(edge.EdgeVectorStore(folder, claim=lambda: None))


def nearest(store, space, query):
    return [hit.id for hit in store.search(space, query, [], 10)]


def test_a_text_finds_the_nearest_of_images_that_all_lie_far_from_it(tmp_path):
    ids, rows = points(4000, dimensions=512)
    with np.load(SHIPPED) as shipped:
        rows = unit(rows + unit(shipped["typical_image"]))
    queries = np.random.default_rng(1).normal(size=(20, 512)).astype(np.float32)
    queries[:, 100] = 12  # CLIP's texts have a few channels far larger than any image's.
    with opened(tmp_path) as store:
        store.upsert(SPACE, ids, rows)
        for query in unit(queries):
            assert nearest(store, SPACE, query) == [ids[n] for n in np.argsort(-rows @ query)[:10]]


def test_a_growing_space_gains_segments_and_holds_each_point_once(tmp_path, monkeypatch):
    monkeypatch.setattr(edge, "SPLIT_AT", 20)
    monkeypatch.setattr(edge, "SEGMENTS", 3)
    ids, rows = points(50)
    with opened(tmp_path) as store:
        for start in range(0, 50, 10):
            store.upsert(SPACE, ids[start : start + 10], -rows[start : start + 10])
        store.upsert(SPACE, ids, rows)
        store.set_tags(SPACE, {name: ["even"] for name in ids[::2]})
        store.delete(SPACE, [ids[0], ids[48]])
    assert len(list(tmp_path.glob("*/segments/*"))) == 3
    with opened(tmp_path) as store:
        assert sorted(name for name, _ in store.entries(SPACE)) == sorted(ids[1:48] + ids[49:])
        assert all(nearest(store, SPACE, rows[n])[0] == ids[n] for n in range(1, 48))
        assert {h.id for h in store.search(SPACE, rows[0], [["even"]], 50)} == set(ids[2:48:2])


@pytest.mark.parametrize("version", [1, 2])
def test_a_space_of_an_earlier_release_grows_too(tmp_path, monkeypatch, version):
    monkeypatch.setattr(edge, "SPLIT_AT", 1)
    monkeypatch.setattr(edge, "SEGMENTS", 2)
    with tarfile.open(Path(__file__).parents[1] / "stored" / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.glob("**/images-*")
    space = Space(name="images", model=DEFAULT_IMAGE_MODEL)
    ids, rows = points(2, dimensions=512)
    with opened(folder.parent) as store:
        everything = store.get(space, [name for name, _ in store.entries(space)])
        for n, name in enumerate(ids):
            store.upsert(space, [name], rows[[n]])
            everything[name] = rows[n]
        assert len(everything) > len(ids)
        assert all(nearest(store, space, row)[0] == name for name, row in everything.items())


def test_deleting_leaves_nothing_of_the_quantised_copy(tmp_path):
    ids, rows = points(2, dimensions=512)
    left = []
    for n, name in enumerate(ids):
        with opened(tmp_path / name) as store:
            store.upsert(SPACE, [name], rows[[n]])
            (chunk,) = tmp_path.glob(f"{name}/**/quantized_data/*.mmap")
            before = np.fromfile(chunk, np.uint8, 1024).tolist()
            store.delete(SPACE, [name])
        left.append(np.fromfile(chunk, np.uint8, 1024).tolist())
        assert left[-1] != before
    assert left[0] == left[1]
