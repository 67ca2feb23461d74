"""Choosing a sentence encoder. Tiny ones with random weights stand for the architectures."""

import json
import string

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoConfig, AutoModel, BertTokenizer

from aspectkg.errors import ModelError
from aspectkg.settings import Settings
from aspectkg_embedding import bert_files
from aspectkg_embedding.service import EmbeddingService
from tests.embedding.support import OFFLINE_AUDIT, cosines, python

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "river", "##side"]
PIECES += [prefix + letter for letter in string.ascii_letters for prefix in ("", "##")]
TOKENIZER = BertTokenizer({piece: i for i, piece in enumerate(PIECES)}, do_lower_case=False)
TEXTS = ["A River", "", "the riverside", "a b c d e f g h i j"]


def make_encoder(folder, architecture="bert", pooling="mean", dense=False, **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "vocab_size": len(PIECES)}
    config = AutoConfig.for_model(
        architecture, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.3, **sizes
    )
    AutoModel.from_config(config).save_pretrained(folder)
    TOKENIZER.save_pretrained(folder)
    parts = [modules.Transformer(str(folder), max_seq_length=16), modules.Pooling(16, pooling)]
    parts += [modules.Dense(16, 8)] * dense
    SentenceTransformer(modules=parts, **options).save(str(folder), create_model_card=False)
    return str(folder)


def service_for(name):
    return EmbeddingService(Settings(text_model=name, precision="fp32", device="cpu"))


def assert_agrees(name):
    expected = SentenceTransformer(name, device="cpu").encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(service_for(name).embed_passages(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "lean"),
    [
        ({}, True),
        ({"pooling": "cls"}, True),
        ({"pooling": ("mean", "max")}, False),
        ({"dense": True}, False),
        ({"prompts": {"query": "q "}, "default_prompt_name": "query"}, False),
        ({"architecture": "mpnet"}, False),
    ],
    ids=["bert", "cls", "two-poolings", "dense", "prompt", "mpnet"],
)
def test_other_models_agree_with_sentence_transformers(tmp_path, options, lean):
    name = make_encoder(tmp_path, **options)
    assert bool(bert_files.read(name)) == lean
    assert_agrees(name)
    service = service_for(name)
    whole, first, second = service.embed_passages(["a " * 12 + "b " * 12, "a " * 12, "b " * 12])
    assert whole == pytest.approx((first + second) / np.linalg.norm(first + second), abs=1e-4)
    table = AutoModel.from_pretrained(name).get_input_embeddings().weight.detach().numpy()
    total = table[PIECES.index("river")] + table[PIECES.index("##side")]
    [word] = service.embed_words(["riverside"])
    assert word == pytest.approx(total / np.linalg.norm(total), abs=1e-6)


@pytest.mark.parametrize("file", ["sentence_bert_config.json", "tokenizer_config.json"])
def test_a_model_may_ask_for_lower_case(tmp_path, file):
    name, config = make_encoder(tmp_path), tmp_path / file
    config.write_text(json.dumps(json.loads(config.read_text()) | {"do_lower_case": True}))
    assert_agrees(name)
    assert cosines(*service_for(name).embed_passages(["RIVER", "river"])) >= 0.99999


def test_a_static_embedding_model(tmp_path):
    static = modules.StaticEmbedding(TOKENIZER, embedding_dim=8)
    SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    assert_agrees(str(tmp_path))


def test_a_cached_model_of_another_kind_loads_quietly_without_the_network(tmp_path):
    repository = tmp_path / "models--someone--tiny"
    make_encoder(repository / "snapshots" / ("0" * 40), "mpnet")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    code = "print(EmbeddingService(Settings()).embed_passages(['a']).shape)"
    result = python(
        OFFLINE_AUDIT + code, HF_HUB_CACHE=str(tmp_path), ASPECTKG_TEXT_MODEL="someone/tiny"
    )
    assert (result.stdout, result.stderr) == ("(1, 16)\n", "")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", "can't be downloaded"),
        ("no/such/folder", "neither a folder nor"),
        ("", "neither a folder nor"),
        (".", "can't be loaded"),
    ],
)
def test_a_wrong_or_missing_model_is_fatal_and_names_the_fix(tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match=f"{message}.*ASPECTKG_TEXT_MODEL"):
        service_for(name).embed_passages(["a cat"])


def test_damaged_weights_are_fatal(tmp_path):
    name = make_encoder(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"junk")
    with pytest.raises(ModelError, match=r"fetch its files again.*ASPECTKG_TEXT_MODEL"):
        service_for(name).embed_words(["river"])
