"""Choosing a model. Tiny ones with random weights stand for the architectures."""

import logging

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import save_file
from skimage import data

from aspectkg.errors import ModelError
from aspectkg.settings import Settings
from aspectkg_embedding.service import EmbeddingService
from benchmarks.stock_clip import StockClip
from tests.embedding.support import TEXTS, cosines, photographs, python, saved
from tests.support import TEXT, VIT, make_model

FILES = [*photographs(), saved(Image.fromarray(data.coffee()[:, :171]))]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


def assert_agrees_with_open_clip(name):
    service = EmbeddingService(Settings(image_model=name, precision="fp32", device="cpu"))
    stock = StockClip(name, None)
    np.testing.assert_allclose(service.embed_images(FILES).vectors, stock.images(FILES), atol=1e-4)
    np.testing.assert_allclose(service.embed_queries(TEXTS), stock.texts(TEXTS), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"resize_mode": "squash"},
        {"resize_mode": "longest"},
        {"vision": VIT | {"image_size": [32, 48]}},
        {"vision": VIT | {"pool_type": "avg"}, "text": TEXT | {"no_causal_mask": True}},
        {"vision": {"image_size": 32, "layers": [1, 1, 1, 1], "width": 8}},
    ],
    ids=["plain", "squash", "longest", "oblong", "not-causal", "resnet"],
)
def test_other_models_agree_with_open_clip(tmp_path, options, caplog):
    assert_agrees_with_open_clip(make_model(tmp_path / "model", **options))
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_weights_that_fp16_would_round_agree_at_the_default_precision(tmp_path):
    name = make_model(tmp_path / "model", VIT | {"image_size": [32, 48]})
    service, stock = EmbeddingService(Settings(image_model=name)), StockClip(name, None)
    assert cosines(service.embed_images(FILES).vectors, stock.images(FILES)).min() >= 0.999
    assert cosines(service.embed_queries(TEXTS), stock.texts(TEXTS)).min() >= 0.999


def test_a_replaced_model_and_a_damaged_cache_are_noticed(tmp_path):
    assert_agrees_with_open_clip(make_model(tmp_path / "model"))
    name = make_model(tmp_path / "model", VIT | {"head_width": 8}, seed=1)
    assert_agrees_with_open_clip(name)
    [kept] = (tmp_path / "assets").rglob("*.json")
    kept.write_text("{")
    assert_agrees_with_open_clip(name)


def test_a_cached_hub_model(tmp_path, monkeypatch):
    repository = tmp_path / "hub" / "models--someone--tiny"
    folder = make_model(repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    service = EmbeddingService(Settings(image_model="hf-hub:someone/tiny", precision="fp32"))
    expected = StockClip(folder, None).images(FILES)
    np.testing.assert_allclose(service.embed_images(FILES).vectors, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_model": "ViT-B-32/openai"}, "QuickGELU.*=ViT-B-32-quickgelu/openai"),
        ({"image_model": "ViT-B-32-quickgelu/opneai"}, "nearest.*ViT-B-32-quickgelu/openai"),
        ({"image_model": "ViT-B-32"}, "ARCHITECTURE/WEIGHTS"),
        ({"image_model": "local-dir:no-such-folder"}, "holds no model"),
        ({"device": "abacus"}, "ASPECTKG_DEVICE"),
    ],
)
def test_a_wrong_setting_is_fatal_and_names_the_fix(options, message):
    with pytest.raises(ModelError, match=message):
        EmbeddingService(Settings(**options)).embed_images(FILES)


def test_damaged_or_missing_weights_are_fatal(tmp_path):
    service = EmbeddingService(Settings(image_model=make_model(tmp_path)))
    weights = tmp_path / "open_clip_model.safetensors"
    save_file({"logit_scale": torch.ones(())}, weights)
    with pytest.raises(ModelError, match="Missing key"):
        service.embed_queries(["a cat"])
    weights.unlink()
    with pytest.raises(ModelError, match="holds no model"):
        service.embed_queries(["a cat"])


def test_weights_that_cannot_be_downloaded_are_fatal(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="can't be downloaded"):
        EmbeddingService(Settings()).embed_queries(["a cat"])


def test_a_missing_extra_is_named():
    result = python(
        "sys.modules['torch'] = None; EmbeddingService(Settings()).embed_queries(['a cat'])"
    )
    assert "UnavailableError: Embedding needs AspectKG's extra `models`" in result.stderr
