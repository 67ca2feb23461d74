"""Any open_clip model, run by open_clip's own modules."""

from collections.abc import Callable, Sequence
from typing import Any

import open_clip
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from aspectkg_embedding.checkpoint import Checkpoint
from aspectkg_embedding.framing import Framing
from aspectkg_embedding.hardware import Hardware
from aspectkg_embedding.towers import TextTower, normalise, split_evenly


class _SkipRandomFill(TorchFunctionMode):
    """Random initial weights take seconds to draw, and the checkpoint replaces them all."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__name__", "") in ("uniform_", "normal_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


class StockModel:
    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        in_folder = checkpoint.architecture.startswith("local-dir:")
        with _SkipRandomFill():
            self._model = open_clip.create_model(
                checkpoint.architecture,
                None if in_folder else str(checkpoint.weights),
                force_preprocess_cfg=checkpoint.preprocess,
                require_pretrained=True,
            )
        self._model.to(hardware.device).eval()
        self._checkpoint = checkpoint
        self._dimensions = open_clip.get_model_config(checkpoint.architecture)["embed_dim"]
        self._hardware = hardware

    def image_tower(self) -> "StockImageTower":
        return StockImageTower(self._model, self._dimensions, self._hardware)

    def text_tower(self) -> "StockTextTower":
        return StockTextTower(
            self._model, self._dimensions, load_tokenizer(self._checkpoint), self._hardware
        )


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    config = open_clip.get_model_config(checkpoint.architecture)
    if not (config.get("text_cfg") or config["multimodal_cfg"]).get("hf_tokenizer_name"):
        return open_clip.get_tokenizer(checkpoint.architecture)
    try:
        return open_clip.get_tokenizer(checkpoint.architecture, local_files_only=True)
    except (OSError, ValueError):
        return open_clip.get_tokenizer(checkpoint.tokenizer)


class StockImageTower:
    def __init__(self, model: Any, dimensions: int, hardware: Hardware) -> None:
        self.framing = Framing.model_validate(open_clip.get_model_preprocess_cfg(model))
        self.dimensions = dimensions
        self._model = model
        self._hardware = hardware

    def __call__(self, pixels: Tensor) -> Tensor:
        batch = normalise(pixels.to(self._hardware.device), self.framing).permute(0, 3, 1, 2)
        with self._hardware.autocast():
            features: Tensor = self._model.encode_image(batch)
        return features


class StockTextTower(TextTower[list[int]]):
    def __init__(self, model: Any, dimensions: int, tokenizer: Any, hardware: Hardware) -> None:
        self.dimensions = dimensions
        self._model = model
        self._tokenizer = tokenizer
        self._hardware = hardware
        # Tokenizers differ in the special tokens that they put around a text.
        word, framed = tokenizer.encode("a"), tokenizer.encode("a", add_special_tokens=True)
        start = framed.index(word[0])
        self._before, self._after = framed[:start], framed[start + len(word) :]

    def chunk(self, text: str) -> list[list[int]]:
        room = self._tokenizer.context_length - len(self._before) - len(self._after)
        return split_evenly(self._tokenizer.encode(text), room)

    def __call__(self, chunks: Sequence[list[int]]) -> Tensor:
        padding = self._tokenizer.pad_token_id or 0
        tokens = torch.full((len(chunks), self._tokenizer.context_length), padding)
        for row, chunk in zip(tokens, chunks, strict=True):
            framed = self._before + chunk + self._after
            row[: len(framed)] = torch.tensor(framed)
        with self._hardware.autocast():
            features: Tensor = self._model.encode_text(tokens.to(self._hardware.device))
        return features
