"""The contract of `VectorStore`."""

import numpy as np
import pytest

from aspectkg.errors import UnavailableError
from aspectkg.names import image_id
from aspectkg.vectors import Space

pytestmark = pytest.mark.filterwarnings("ignore:.*(local Qdrant|Local mode)")

SPACE = Space(name="images", model="one")
OTHER = Space(name="images", model="two")


def points(count, dimensions=8):
    rows = np.random.default_rng(0).normal(size=(count, dimensions)).astype(np.float32)
    ids = [image_id(str(n).encode()) for n in range(count)]
    return ids, rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_search_ranks_by_dot_product(vectors):
    ids, rows = points(50)
    vectors.upsert(SPACE, ids, rows)
    scores = rows @ rows[7]
    best = np.argsort(-scores)[:5]
    hits = vectors.search(SPACE, rows[7], [], 5)
    assert [hit.id for hit in hits] == [ids[n] for n in best]
    assert [hit.score for hit in hits] == pytest.approx(scores[best], abs=1e-5)


def test_a_filter_needs_one_tag_of_each_group(vectors):
    ids, rows = points(5)
    vectors.upsert(SPACE, ids[:4], rows[:4])
    tags = [["a", "x"], ["b", "x"], ["a"], ["a b\0é"], ["a", "x"]]
    vectors.set_tags(SPACE, dict(zip(ids, tags, strict=True)))

    def found(*wanted):
        return sorted(ids.index(hit.id) for hit in vectors.search(SPACE, rows[0], wanted, 10))

    assert found(["a"]) == [0, 2]
    assert found(["a", "b"], ["x"]) == [0, 1]
    assert found(["a b\0é"]) == [3]
    assert found(["A"]) == []
    vectors.set_tags(SPACE, {ids[0]: ["b"]})
    assert found(["a"]) == [2]


def test_storing_again_replaces_the_vector_and_clears_its_tags(vectors):
    ids, rows = points(2)
    vectors.upsert(SPACE, ids[:1], rows[:1])
    vectors.set_tags(SPACE, {ids[0]: ["a"]})
    vectors.upsert(SPACE, ids[:1], rows[1:])
    assert list(vectors.entries(SPACE)) == [(ids[0], [])]
    [(name, vector)] = vectors.get(SPACE, ids).items()
    assert (name, vector.dtype, vector.tolist()) == (ids[0], np.float32, rows[1].tolist())


def test_more_than_a_page_is_stored_tagged_read_and_deleted(vectors):
    ids, rows = points(2100)
    vectors.upsert(SPACE, ids, rows)
    tags = {name: [f"tag {n % 3}"] for n, name in enumerate(ids)}
    vectors.set_tags(SPACE, tags)
    assert sorted(vectors.entries(SPACE)) == sorted(tags.items())
    assert vectors.get(SPACE, ids).keys() == set(ids)
    vectors.delete(SPACE, [*ids[1:], image_id(b"never stored")])
    assert [hit.id for hit in vectors.search(SPACE, rows[5], [], 10)] == ids[:1]


def test_empty_calls_change_nothing(vectors):
    ids, rows = points(1)
    vectors.upsert(SPACE, ids, rows)
    vectors.upsert(SPACE, [], rows[:0])
    vectors.set_tags(SPACE, {})
    vectors.delete(SPACE, [])
    assert vectors.get(SPACE, []) == {}
    assert list(vectors.entries(SPACE)) == [(ids[0], [])]


def test_spaces_are_apart_and_can_be_dropped_and_made_again(vectors):
    ids, rows = points(2)
    vectors.upsert(SPACE, ids[:1], rows[:1])
    vectors.upsert(OTHER, ids[1:], rows[1:])
    assert vectors.collections() == sorted([SPACE.collection, OTHER.collection])
    vectors.drop(SPACE.collection)
    vectors.drop(SPACE.collection)
    assert vectors.collections() == [OTHER.collection]
    assert list(vectors.get(OTHER, ids)) == ids[1:]
    vectors.upsert(SPACE, *points(3, dimensions=4))
    assert len(list(vectors.entries(SPACE))) == 3


def test_a_missing_space_is_an_error_only_to_those_who_need_its_vectors(vectors):
    ids, rows = points(1)
    vectors.set_tags(SPACE, {ids[0]: ["a"]})
    vectors.delete(SPACE, ids)
    assert (list(vectors.entries(SPACE)), vectors.collections()) == ([], [])
    with pytest.raises(UnavailableError, match="check --repair"):
        vectors.search(SPACE, rows[0], [], 1)
    with pytest.raises(UnavailableError, match="check --repair"):
        vectors.get(SPACE, ids)
