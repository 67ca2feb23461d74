"""The default sentence encoder, against stock sentence-transformers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer

from aspectkg.settings import Settings
from aspectkg_embedding.service import EmbeddingService
from tests.embedding.support import OFFLINE_AUDIT, TEXTS, cosines, python

MIXED = [*TEXTS, "History", " \n", "The dam [SEP] holds back the river. " * 20]


@pytest.fixture(scope="module")
def service():
    return EmbeddingService(Settings())


@pytest.fixture(scope="module")
def exact():
    return EmbeddingService(Settings(precision="fp32", device="cpu"))


@pytest.fixture(scope="module")
def stock():
    return SentenceTransformer(Settings().text_model, device="cpu")


@pytest.mark.parametrize(
    ("precision", "least"), [("fp32", 0.99999), ("auto", 0.99), ("bf16", 0.99)]
)
def test_vectors_agree_with_sentence_transformers(stock, precision, least):
    vectors = EmbeddingService(Settings(precision=precision, device="cpu")).embed_passages(MIXED)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert cosines(vectors, stock.encode(MIXED)).min() >= least


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.text(max_size=15), min_size=1, max_size=4))
def test_any_text_is_read_as_sentence_transformers_reads_it(exact, stock, texts):
    assert cosines(exact.embed_passages(texts), stock.encode(texts)).min() >= 0.99999


def test_a_lone_surrogate_costs_the_others_nothing(exact):
    for embed in (exact.embed_passages, exact.embed_words):
        assert cosines(embed(["caf\udce9", "river"]), embed(["caf?", "river"])).min() >= 0.99999


def test_long_text_is_averaged_and_never_cut(exact):
    cats, rockets = "a small cat " * 80, "a tall rocket " * 80
    whole, first, second = exact.embed_passages([cats + rockets, cats, rockets])
    assert whole == pytest.approx((first + second) / np.linalg.norm(first + second), abs=1e-4)


def test_threads_and_batches_leave_a_vector_as_it_is_alone(service):
    alone = np.concatenate([service.embed_passages([text]) for text in MIXED])
    cold = EmbeddingService(Settings())
    with ThreadPoolExecutor(3) as threads:
        for vectors in threads.map(cold.embed_passages, [MIXED * 12, MIXED, MIXED * 2]):
            assert cosines(vectors.reshape(-1, *alone.shape), alone).min() >= 0.999


def test_a_word_is_the_mean_of_its_pieces(service, stock):
    words = ["River", "", "hydroelectrification", "café", " "]
    table = stock.transformers_model.get_input_embeddings().weight.detach().numpy()
    for word, vector in zip(words, service.embed_words(words), strict=True):
        total = table[stock.tokenizer.encode(word, add_special_tokens=False)].sum(axis=0)
        assert vector == pytest.approx(total / (np.linalg.norm(total) or 1), abs=1e-6)


def test_a_cached_model_loads_quietly_without_transformers_or_the_network(service):
    service.embed_words(["download"])
    result = python(
        OFFLINE_AUDIT + "EmbeddingService(Settings()).embed_passages(['a cat'])\n"
        "print('transformers' in sys.modules)"
    )
    assert (result.stdout, result.stderr) == ("False\n", "")
