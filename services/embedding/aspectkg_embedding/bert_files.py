"""Reads a sentence-transformers model's files, if it is plain BERT with mean or CLS pooling.

Anything else that could change the vectors leaves the model to sentence-transformers itself.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from tokenizers import Tokenizer, normalizers

from aspectkg.errors import ModelError
from aspectkg_embedding.towers import uncut

_PLAIN_BERT = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "auto_map": None,
}
_PLAIN_MODULE = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}
_WORD_PIECE = {"BertTokenizer", "BertTokenizerFast"}
_AS_SAVED = {"PreTrainedTokenizerFast", "TokenizersBackend"}
_FIRST_TOKEN_BY_POOLING = {"mean": False, "mean_tokens": False, "cls": True, "cls_token": True}


@dataclass(frozen=True)
class BertFiles:
    weights: Path
    tokenizer: Tokenizer
    max_length: int
    layers: int
    heads: int
    eps: float
    first_token: bool
    """Whether a text's vector is its first token's, and not the mean of all."""


def read(name: str) -> BertFiles | None:
    folder = local_folder(name)
    needed = ("model.safetensors", "tokenizer.json", "sentence_bert_config.json")
    if folder is None or not all((folder / file).is_file() for file in needed):
        return None
    modules = _json(folder / "modules.json")
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return None
    bert = _json(folder / "config.json")
    module = _json(folder / "sentence_bert_config.json")
    whole = _json(folder / "config_sentence_transformers.json")
    tokens = _json(folder / "tokenizer_config.json")
    pooling = _pooling(_json(folder / modules[1]["path"] / "config.json"))
    stated_length, lower_case = module.pop("max_seq_length", 0), module.pop("do_lower_case", False)
    if not (
        all(entry["type"].startswith("sentence_transformers.") for entry in modules)
        and all(bert.get(key, plain) == plain for key, plain in _PLAIN_BERT.items())
        and all(not value or value == _PLAIN_MODULE.get(key) for key, value in module.items())
        and not (whole.get("default_prompt_name") or whole.get("truncate_dim"))
        and tokens.get("tokenizer_class") in _WORD_PIECE | _AS_SAVED
        and pooling in _FIRST_TOKEN_BY_POOLING
    ):
        return None
    positions = bert["max_position_embeddings"]
    return BertFiles(
        weights=folder / "model.safetensors",
        tokenizer=_tokenizer(folder, tokens, lower_case),
        max_length=min(stated_length or tokens.get("model_max_length", positions), positions),
        layers=bert["num_hidden_layers"],
        heads=bert["num_attention_heads"],
        eps=bert.get("layer_norm_eps", 1e-12),
        first_token=_FIRST_TOKEN_BY_POOLING[pooling],
    )


def local_folder(name: str) -> Path | None:
    """The folder that is named, or the named repository's in the Hugging Face cache."""
    if name and Path(name).is_dir():
        return Path(name)
    repository = name if "/" in name else f"sentence-transformers/{name}"
    try:
        cached = try_to_load_from_cache(repository, "modules.json")
    except HFValidationError as error:
        raise ModelError(
            f"{name!r} is neither a folder nor a repository's name. Set ASPECTKG_TEXT_MODEL to a"
            " sentence-transformers model."
        ) from error
    return Path(cached).parent if isinstance(cached, str) else None


def _json(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _pooling(config: dict[str, Any]) -> str:
    """Older files have a flag for each mode."""
    flags = [key for key, on in config.items() if on and key.startswith("pooling_mode_")]
    return str(config.get("pooling_mode", "+".join(flags).removeprefix("pooling_mode_")))


def _tokenizer(folder: Path, config: dict[str, Any], lower_case: bool) -> Tokenizer:
    tokenizer = uncut(Tokenizer.from_file(str(folder / "tokenizer.json")))
    if config["tokenizer_class"] in _WORD_PIECE:  # transformers lets these settings win.
        tokenizer.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=config.get("tokenize_chinese_chars", True),
            strip_accents=config.get("strip_accents"),
            lowercase=config.get("do_lower_case", True),
        )
    if lower_case:
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return tokenizer
