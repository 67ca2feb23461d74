"""Works out a model's recipe from open_clip, if it is a plain CLIP model."""

import hashlib
from typing import Any

import open_clip
import torch
from safetensors import safe_open
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from aspectkg_embedding.checkpoint import Checkpoint
from aspectkg_embedding.framing import Framing
from aspectkg_embedding.recipe import Recipe, stamp

# Any other key may change what a tower computes, so open_clip runs that model itself.
_PLAIN_MODEL = {"embed_dim", "quick_gelu", "vision_cfg", "text_cfg"}
_PLAIN_VISION = {"image_size", "patch_size", "layers", "width", "head_width", "mlp_ratio"}
_PLAIN_TEXT = {"context_length", "vocab_size", "layers", "width", "heads", "mlp_ratio"}


def describe(checkpoint: Checkpoint) -> Recipe | None:
    config = open_clip.get_model_config(checkpoint.architecture)
    if checkpoint.weights.suffix != ".safetensors" or not _is_plain(config):
        return None
    with torch.device("meta"):
        model = open_clip.CLIP(**config)
    with safe_open(checkpoint.weights, "pt") as file:
        names = file.keys()
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in names}
    if shapes != {name: weight.shape for name, weight in model.state_dict().items()}:
        return None  # open_clip converts such a checkpoint, or says what is wrong with it.
    with checkpoint.weights.open("rb") as content:
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    preprocess = open_clip.transform.merge_preprocess_dict(
        open_clip.transform.PreprocessCfg(), checkpoint.preprocess
    )
    return Recipe(
        weights=checkpoint.weights.absolute(),
        weights_sha256=sha256,
        stamp=stamp(checkpoint.weights.parent),
        framing=Framing.model_validate(preprocess | {"size": model.visual.image_size}),
        quick_gelu=config.get("quick_gelu", False),
        image_heads=model.visual.transformer.resblocks[0].attn.num_heads,
        text_heads=model.transformer.resblocks[0].attn.num_heads,
        tokenizer=_convert(open_clip.SimpleTokenizer()).to_str(),
    )


def _is_plain(config: dict[str, Any]) -> bool:
    return (
        set(config) <= _PLAIN_MODEL
        and set(config["vision_cfg"]) <= _PLAIN_VISION
        and set(config["text_cfg"]) <= _PLAIN_TEXT
        and isinstance(config["vision_cfg"].get("layers", 12), int)  # A list means a ResNet.
    )


def _convert(stock: Any) -> Tokenizer:
    """The same tokens, except that a special token's name in a text stays text."""
    tokenizer = Tokenizer(
        models.BPE(stock.encoder, list(stock.bpe_ranks), end_of_word_suffix="</w>")
    )
    words = Regex(r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(words, "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer
