"""The paper's measures and the statistics, against other libraries; tables; other models."""

import csv
import io

import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr

import aspectkg
from aspectkg import errors
from aspectkg.formats import wordnet
from aspectkg.formats.tables import read_table
from aspectkg.settings import Settings
from aspectkg_embedding.classifier import ClassifierService
from aspectkg_embedding.service import EmbeddingService
from aspectkg_retrieval.similarity.evaluation import spearman, with_interval
from aspectkg_retrieval.similarity.lexicon import lexicon
from benchmarks.data import DATA
from tests.fake_web import FakeWeb
from tests.graph.support import image_id, picture
from tests.support import needs_data, run, run_json


def test_the_papers_measures_with_wikidatas_properties(tmp_path):
    from sklearn.feature_extraction.text import TfidfTransformer

    files = [picture(1), picture(2)]
    logs = ClassifierService(Settings()).classify_images(files).vectors.astype(float)
    counts = np.zeros((1000, 3))
    counts[281], counts[968] = (2, 0, 1), (0, 1, 1)  # P171, P186 and P2888 of the tabby and cup.
    matrix = TfidfTransformer().fit_transform(counts).toarray()
    expected = {
        "pixels": [np.ravel(Image.open(io.BytesIO(f)).resize((64, 64))) for f in files],
        "probabilities": np.exp(logs),
        "log": logs,
        "wikidata-projection": logs @ matrix,
        "wikidata-combined": np.hstack([logs, np.log(np.exp(logs) @ matrix)]),
    }
    with FakeWeb() as web:
        with aspectkg.open_graph(tmp_path / "a", create=True, settings=web.settings()) as graph:
            with web.broken(lambda _: True), pytest.raises(errors.UnavailableError):
                graph.fetch_properties()
            assert graph.fetch_properties().model_dump() == {"classes": 2, "properties": 3}
        asked = web.count("sparql")
        with aspectkg.open_graph(tmp_path / "b", create=True, settings=web.settings()) as graph:
            for measure, rows in expected.items():
                score = graph.similarity(*files, measure).score
                assert score == pytest.approx(np.corrcoef(rows)[0, 1], abs=1e-4), measure
        assert (web.count("sparql"), web.violations) == (asked, [])


def test_spearman_counts_repeats_and_ties():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x, y, counts = rng.integers(6, size=(3, 40))
        expected = spearmanr(x.repeat(counts), y.repeat(counts)).statistic
        assert spearman(x, y, counts.astype(float)) == pytest.approx(expected)


def test_the_interval_is_wide_when_pairs_share_their_images_luck():
    pairs = np.column_stack(np.triu_indices(30, 1))
    scores, truth = np.random.default_rng(0).normal(size=(2, 30))[:, pairs].sum(axis=2)
    _, low, high = with_interval(scores, truth, pairs)
    assert high - low > 3 * (2 * 1.96 / np.sqrt(len(pairs)))
    assert with_interval(np.zeros(len(pairs)), truth, pairs) == []


def test_a_table_keeps_its_rows_and_columns(tmp_path):
    for seed in (1, 2):
        (tmp_path / f"{seed}.png").write_bytes(picture(seed))
    (tmp_path / "bad.png").write_text("junk")
    rows = "-0.50;1.png;2.png\n=1+1;2.png;2.png\n;1.png;bad.png\n4;gone.png;1.png\n5;1.png\n"
    (tmp_path / "in.csv").write_text(f"My pairs\n\nscore;Image_A;image_b\n{rows}")
    arguments = ["similarity", "--pairs", "in.csv", "--out", "out.csv", "--measure", "pixels"]
    result = run_json(*arguments, cwd=tmp_path)
    assert (result["scored"], len(result["problems"])) == (2, 3)
    header, *written = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["previous_score", "Image_A", "image_b", "score"]
    assert [row[0] for row in written] == ["-0.50", "'=1+1", "", "4", "5"]
    assert [row[3] for row in written[2:]] == ["", "", ""]
    assert float(written[0][3]) < float(written[1][3]) == pytest.approx(1, abs=1e-4)
    run("similarity", "1.png", cwd=tmp_path, status=2)
    run(*(word.replace("out.csv", "out.xlsx") for word in arguments), cwd=tmp_path)
    assert [row["score"][:4] for row in read_table(tmp_path / "out.xlsx", ["score"])][:1] == [
        written[0][3][:4]
    ]


def test_pages_agree_past_the_reranked_hits_with_another_model(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectkg_gateway.searching.DEFAULT_IMAGE_MODEL", tiny.image_model)
    monkeypatch.setattr("aspectkg_gateway.similarity.RERANKED", 6)
    (folder := tmp_path / "pictures/Thing/Looks").mkdir(parents=True)
    for seed in range(12):
        (folder / f"{seed}.png").write_bytes(picture(seed))
    with aspectkg.open_graph(tmp_path / "graph", create=True, settings=tiny) as graph:
        graph.build(tmp_path / "pictures")
        whole = graph.search(image=picture(3), limit=12).images
        pages = [graph.search(image=picture(3), limit=4, offset=n).images for n in (0, 4, 8)]
    assert [image for page in pages for image in page] == whole
    assert (whole[0].id, whole[0].score) == (image_id(3), pytest.approx(1, abs=1e-3))
    assert [i.score for i in whole] == sorted((i.score for i in whole), reverse=True)

    embedded, embed = [], EmbeddingService.embed_queries
    monkeypatch.setattr(
        EmbeddingService,
        "embed_queries",
        lambda s, texts: embedded.extend(texts) or embed(s, texts),
    )
    with aspectkg.open_graph(tmp_path / "graph", settings=tiny) as graph:
        assert graph.search(image=picture(3), limit=12).images == whole
    assert len(embedded) < 20


def test_wordnets_files_are_read(tmp_path):
    (tmp_path / "data.noun").write_text(
        "  1 A licence\n"
        "00000010 05 n 02 house_cat 0 puss 1 002 @ 00000020 n 0000 + 00000030 v 0101 | a pet  \n"
    )
    (tmp_path / "index.noun").write_text(
        "  1 A licence\nhouse_cat n 2 1 @ 2 0 00000010 00000040 \n"
    )
    cat = wordnet.Synset(
        "n00000010", 5, ["house cat", "puss"], [("hypernym", "n00000020")], "a pet"
    )
    assert wordnet.read_nouns(tmp_path) == {cat.id: cat}
    assert wordnet.read_senses(tmp_path) == {"house cat": ["n00000010", "n00000040"]}
    with pytest.raises(errors.InvalidInputError, match=r"data\.noun"):
        wordnet.read_nouns(tmp_path / "elsewhere")


@needs_data
def test_the_shipped_classes_are_imagenets():
    with (DATA / "imagesim/imagenet/imagenet1k_wikidata.csv").open() as file:
        assert lexicon().imagenet == [row["wnid"] for row in csv.DictReader(file)]
