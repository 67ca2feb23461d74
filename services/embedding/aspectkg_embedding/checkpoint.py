"""Finds a model's weights and configuration through open_clip, downloading only what is missing."""

import difflib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import open_clip
from huggingface_hub import try_to_load_from_cache
from open_clip.constants import HF_CONFIG_NAME, HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME
from open_clip.factory import _find_checkpoint_in_dir, parse_model_name
from open_clip.pretrained import download_pretrained_from_hf

from aspectkg.errors import ModelError


@dataclass(frozen=True)
class Checkpoint:
    architecture: str
    """A built-in name or `local-dir:FOLDER`; neither makes open_clip use the network."""
    weights: Path
    preprocess: dict[str, Any]
    tokenizer: str
    """The name to give `open_clip.get_tokenizer`."""


def find(name: str) -> Checkpoint:
    schema, place = parse_model_name(name)
    if schema == "local-dir":
        return _in_folder(Path(place))
    if schema == "hf-hub":
        config = _from_hub(place, HF_CONFIG_NAME)
        weights = _from_hub(place, HF_WEIGHTS_NAME)
        return Checkpoint(f"local-dir:{config.parent}", weights, _preprocess(config), name)
    return _built_in(name)


def _built_in(name: str) -> Checkpoint:
    architecture, _, tag = name.partition("/")
    known = open_clip.get_pretrained_cfg(architecture, tag)
    if not known:
        names = ["/".join(pair) for pair in open_clip.list_pretrained()]
        nearest = difflib.get_close_matches(name, names)
        raise ModelError(
            f"open_clip has no weights named {name!r}. Set ASPECTKG_IMAGE_MODEL to"
            " ARCHITECTURE/WEIGHTS, hf-hub:REPO or local-dir:FOLDER."
            + (f" The nearest names are {', '.join(nearest)}." if nearest else ""),
            nearest,
        )
    quick_gelu = known.get("quick_gelu", False)
    if quick_gelu != open_clip.get_model_config(architecture).get("quick_gelu", False):
        right = architecture.removesuffix("-quickgelu") + ("-quickgelu" if quick_gelu else "")
        raise ModelError(
            f"QuickGELU mismatch: {name!r} would give wrong vectors, as these weights were trained"
            f" {'with' if quick_gelu else 'without'} it. Set ASPECTKG_IMAGE_MODEL={right}/{tag}.",
            [f"{right}/{tag}"],
        )
    if known.get("hf_hub"):
        repository, _, file = known["hf_hub"].rpartition("/")
        weights = _from_hub(repository, file or HF_WEIGHTS_NAME)
    else:
        weights = Path(open_clip.download_pretrained(known))
    return Checkpoint(architecture, weights, known, architecture)


def _in_folder(folder: Path) -> Checkpoint:
    weights = _find_checkpoint_in_dir(folder)
    if weights is None or not (folder / HF_CONFIG_NAME).is_file():
        raise ModelError(
            f"{folder} holds no model: it needs {HF_CONFIG_NAME}, and weights such as"
            f" {HF_SAFE_WEIGHTS_NAME}."
        )
    name = f"local-dir:{folder}"
    return Checkpoint(name, Path(weights), _preprocess(folder / HF_CONFIG_NAME), name)


def _preprocess(config: Path) -> dict[str, Any]:
    return dict(json.loads(config.read_bytes()).get("preprocess_cfg", {}))


def _from_hub(repository: str, file: str) -> Path:
    # open_clip asks the hub for a newer file even when it has one.
    for cached in [HF_SAFE_WEIGHTS_NAME, file] if file == HF_WEIGHTS_NAME else [file]:
        if isinstance(path := try_to_load_from_cache(repository, cached), str):
            return Path(path)
    try:
        return Path(download_pretrained_from_hf(repository, file))
    except FileNotFoundError as error:
        raise ModelError(
            f"The model {repository} is not in the Hugging Face cache and can't be downloaded."
            " Connect once, or set ASPECTKG_IMAGE_MODEL=local-dir:FOLDER to a copy of it."
            f" {error}"
        ) from error
