"""Similarity through the public interface, with the default models."""

import io

import numpy as np
import pytest
from PIL import Image

from aspectkg import errors
from tests.graph.support import picture


@pytest.fixture(scope="module")
def photos(sample):
    cat = (sample.parent / "chelsea.png").read_bytes()
    mirrored = io.BytesIO()
    Image.open(io.BytesIO(cat)).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(mirrored, "PNG")
    return cat, mirrored.getvalue(), (sample.parent / "rocket.jpg").read_bytes()


def test_a_score_is_explained_by_shared_concepts(sample_graph, photos):
    cat, other_cat, rocket = photos
    alike, unlike = sample_graph.similarity(cat, other_cat), sample_graph.similarity(cat, rocket)
    assert alike.score > 0.8 > 0.4 > unlike.score
    assert any("cat" in concept.name for concept in alike.concepts)
    assert not any("cat" in concept.name.split() for concept in unlike.concepts)
    assert 0 < sum(concept.share for concept in alike.concepts) <= alike.score


def test_signatures_give_the_same_score_in_any_company(sample_graph, photos):
    found = sample_graph.signatures([picture(1), photos[0], b"junk", photos[2]])
    assert found.outcomes[2].code == "unreadable_image"
    alone = sample_graph.similarity(photos[2], photos[0]).score
    assert found.vectors[1] @ found.vectors[2] == pytest.approx(alone, abs=1e-3)


def test_a_search_by_image_is_scored_as_a_pair_is(sample_graph, photos):
    first, second = sample_graph.search(image=photos[0], limit=2).images
    assert first.score == pytest.approx(1, abs=0.02)
    files = [photos[0], sample_graph.image_bytes(second.id)]
    assert second.score == pytest.approx(sample_graph.similarity(*files).score, abs=0.01)
    plain = {i.id: i.score for i in sample_graph.search(image=photos[0], rerank=False).images}
    cosine = sample_graph.similarity(*files, "cosine").score
    assert plain[second.id] == pytest.approx(cosine, abs=0.01)
    assert abs(cosine - second.score) > 0.05

    page = sample_graph.similar(first.id, limit=2)
    assert (page.images[0].id, page.next_offset) == (second.id, 2)
    assert page.images[0].concepts and page.images[0].credit == second.credit
    assert sample_graph.similar(first.id, limit=1, offset=1).images[0].id == page.images[1].id


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: g.similarity(picture(1), b"junk"), errors.UnreadableImageError, "second"),
        (lambda g: g.similarity(b"", b"", "magic"), errors.InvalidInputError, "measure"),
        (lambda g: g.signatures([b""] * 129), errors.TooLargeError, "128"),
        (lambda g: g.signatures([], "wikidata-combined"), errors.InvalidInputError, "fetch"),
        (lambda g: g.similar("0" * 64), errors.NotFoundError, "No image"),
        (lambda g: g.similar("0" * 64, offset=100), errors.InvalidInputError, "100"),
        (lambda g: g.train(task="similarity"), errors.InvalidInputError, "nothing to train"),
        (lambda g: g.evaluate(task="similarity"), errors.InvalidInputError, "table"),
    ],
)
def test_bad_input_is_named(sample_graph, call, error, words):
    with pytest.raises(error, match=words):
        call(sample_graph)


def test_an_evaluation_takes_its_pictures_along(sample_graph, photos, tmp_path):
    (tmp_path / "images").mkdir()
    for name, data in zip("abc", photos, strict=True):
        (tmp_path / "images" / name).write_bytes(data)
    (tmp_path / "outside").write_bytes(photos[0])
    rows = "a;b;9,5\na;c;1\nb;b;10\na;gone;3\na;../outside;3\nb;c;high\n"
    (tmp_path / "pairs.csv").write_text(f"Image A;Image B;Rating\n{rows}")
    job = sample_graph.evaluate(tmp_path / "pairs.csv", task="similarity")
    assert (job.counts.examples, job.counts.problem) == (3, 3)
    found = {row["measure"]: row["spearman"] for row in job.report.tables[0].rows}
    semantic = ["concepts", "cosine", "probabilities", "log", "projection", "combined"]
    assert set(found) == {*semantic, "pixels"}
    assert np.allclose([found[measure] for measure in semantic], 1)
