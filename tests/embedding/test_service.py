"""The default model, against stock open_clip."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from aspectkg.errors import TooLargeError
from aspectkg.settings import Settings
from aspectkg.vectors import IMAGES, PASSAGES, ImageInfo
from aspectkg_embedding.service import EmbeddingService
from benchmarks.data import DATA
from benchmarks.stock_clip import StockClip
from tests.embedding.support import OFFLINE_AUDIT, TEXTS, cosines, photographs, python, saved
from tests.support import needs_data

PHOTOGRAPHS = photographs()


@pytest.fixture(scope="module")
def service():
    return EmbeddingService(Settings())


@pytest.fixture(scope="module")
def exact():
    return EmbeddingService(Settings(precision="fp32", device="cpu"))


@pytest.fixture(scope="module")
def stock():
    return StockClip()


def test_texts_find_their_pictures(service):
    images = service.embed_images(PHOTOGRAPHS).vectors
    texts = service.embed_queries(["a cat", "a rocket", "an astronaut", "a cup of coffee"])
    assert (texts @ images.T).argmax(axis=1).tolist() == [0, 1, 2, 3]
    for vectors in (images, texts):
        assert vectors.dtype == np.float32
        assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("precision", "least"), [("fp32", 0.99999), ("auto", 0.99), ("bf16", 0.99)]
)
def test_vectors_agree_with_open_clip(stock, precision, least):
    service = EmbeddingService(Settings(precision=precision, device="cpu"))
    vectors = service.embed_images(PHOTOGRAPHS).vectors
    assert cosines(vectors, stock.images(PHOTOGRAPHS)).min() >= least
    assert cosines(service.embed_queries(TEXTS), stock.texts(TEXTS)).min() >= least


def test_the_int8_products_of_other_processors_agree(service, monkeypatch):
    expected = service.embed_images(PHOTOGRAPHS).vectors
    cpu = dict(torch.cpu.get_capabilities())
    other = dict.fromkeys(
        ["avx512_f", "avx_vnni"], not (cpu.get("avx512_f") or cpu.get("avx_vnni"))
    )
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: cpu | other)
    vectors = EmbeddingService(Settings()).embed_images(PHOTOGRAPHS).vectors
    assert cosines(vectors, expected).min() >= 0.998


def test_a_query_is_the_fp32_one_whatever_shares_its_pass(service, exact):
    texts = [f"{count} {text}" for count in range(6) for text in TEXTS]
    with ThreadPoolExecutor(8) as callers:
        vectors = np.vstack(list(callers.map(service.embed_queries, zip(texts))))
    assert cosines(vectors, exact.embed_queries(texts)).min() >= 0.9999


def test_a_camera_size_photograph_and_a_strip_agree_with_open_clip(service, stock):
    photograph = Image.fromarray(data.coffee())
    files = [saved(photograph.resize(size), "JPEG") for size in [(4030, 3021), (4000, 40)]]
    assert cosines(service.embed_images(files).vectors, stock.images(files)).min() >= 0.99


def test_dithered_pictures_agree_with_open_clip(service, stock):
    loaders = data.chelsea, data.rocket, data.astronaut, data.coffee
    files = [saved(Image.fromarray(load()).resize((224, 224)).convert("1")) for load in loaders]
    assert cosines(service.embed_images(files).vectors, stock.images(files)).min() >= 0.995


@needs_data
def test_real_photographs_agree_with_open_clip_even_with_colour_profiles(service, stock):
    paths = sorted((DATA / "coco" / "images").iterdir())
    files = [file for path in paths if b"Adobe RGB" in (file := path.read_bytes())]
    assert cosines(service.embed_images(files).vectors, stock.images(files)).min() >= 0.99


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.text(max_size=15))
def test_any_text_is_read_as_open_clip_reads_it(exact, stock, text):
    assert cosines(exact.embed_queries([text]), stock.texts([text]))[0] >= 0.99999


def test_long_text_is_averaged_and_never_cut(exact):
    cats, rockets = "a small cat " * 25, "a tall rocket " * 25
    whole, first, second = exact.embed_queries([cats + rockets, cats, rockets])
    assert whole == pytest.approx((first + second) / np.linalg.norm(first + second), abs=1e-4)
    with pytest.raises(TooLargeError, match="MAX_TEXT_CHARS"):
        exact.embed_queries(["a" * 100_001])


def test_broken_pictures_cost_the_others_nothing(service):
    alone = np.concatenate([service.embed_images([file]).vectors for file in PHOTOGRAPHS])
    files = [b"junk", PHOTOGRAPHS[0], *[PHOTOGRAPHS[1][:2000]] * 12, *PHOTOGRAPHS[1:]]
    result = service.embed_images(files)
    readable = [isinstance(outcome, ImageInfo) for outcome in result.outcomes]
    assert readable == [file in PHOTOGRAPHS for file in files]
    assert result.outcomes[0].code == "unreadable_image"
    assert cosines(result.vectors, alone).min() >= 0.9999


def test_extreme_shapes(service):
    sizes = [(1, 30_000), (3_000_000, 1), (1, 1)]
    result = service.embed_images([saved(Image.new("RGB", size, "red")) for size in sizes])
    assert [(info.width, info.height) for info in result.outcomes] == sizes
    assert (result.vectors @ result.vectors.T).min() >= 0.9999


def test_threads_share_one_cold_service(service):
    cold = EmbeddingService(Settings())
    with ThreadPoolExecutor(4) as threads:
        images = [threads.submit(cold.embed_images, PHOTOGRAPHS * count) for count in (1, 2)]
        texts = [threads.submit(cold.embed_queries, TEXTS) for _ in range(2)]
    expected = service.embed_images(PHOTOGRAPHS).vectors
    for call in images:
        assert cosines(call.result().vectors[-4:], expected).min() >= 0.9999
    for call in texts:
        assert cosines(call.result(), service.embed_queries(TEXTS)).min() >= 0.9999


def test_nothing_loads_until_it_is_needed(service):
    assert service.models() == {
        IMAGES: "ViT-B-32-quickgelu/openai",
        PASSAGES: "sentence-transformers/all-MiniLM-L6-v2",
    }
    result = python(
        "s = EmbeddingService(Settings()); s.models(); s.embed_queries([]); s.embed_images([])\n"
        "s.embed_passages([]); s.embed_words([])\n"
        "print(len(s.embed_images([b'junk', b'']).outcomes), 'torch' in sys.modules)"
    )
    assert result.stdout == "2 False\n"


def test_a_cached_model_loads_quietly_without_the_network(service, tmp_path):
    service.embed_queries(["downloads the weights"])
    code = OFFLINE_AUDIT + (
        "EmbeddingService(Settings()).embed_queries(['a cat']); print('open_clip' in sys.modules)"
    )
    first, second = (python(code, HF_ASSETS_CACHE=str(tmp_path)) for _ in range(2))
    assert (first.stdout, first.stderr) == ("True\n", "")
    assert (second.stdout, second.stderr) == ("False\n", "")
