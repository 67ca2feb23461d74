"""Plain CLIP models (a ViT and a causal text tower), run straight from their mapped weights."""

import html
from collections.abc import Sequence

import ftfy
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from aspectkg_embedding import int8
from aspectkg_embedding.hardware import Hardware
from aspectkg_embedding.recipe import Recipe, keep, kept_file
from aspectkg_embedding.towers import normalise, split_evenly
from aspectkg_embedding.transformer import (
    Weights,
    each_block,
    float_block,
    linear,
    norm,
    run,
    under,
)

# Rounding harms some checkpoints more than others, so int8 is for those that were measured.
_FAITHFUL_IN_INT8 = {
    "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31": "ViT-B-32-quickgelu/openai",
}


class PlainModel:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        self._weights = load_file(recipe.weights)  # Mapped: an unused tower is never read.
        self._recipe = recipe
        self._hardware = hardware

    def image_tower(self) -> "PlainImageTower":
        return PlainImageTower(under(self._weights, "visual."), self._recipe, self._hardware)

    def text_tower(self) -> "PlainTextTower":
        return PlainTextTower(self._weights, self._recipe, self._hardware)


class PlainImageTower:
    def __init__(self, weights: Weights, recipe: Recipe, hardware: Hardware) -> None:
        self._rotation = None
        if hardware.int8 and recipe.weights_sha256 in _FAITHFUL_IN_INT8:
            hardware = Hardware(hardware.device, torch.float32)
            quantised = _quantised(weights, recipe)
            self._rotation = quantised["rotation"]
            self._blocks = [int8.block(block) for block in each_block(quantised)]
        else:
            self._blocks = [
                float_block(block, recipe.quick_gelu, hardware) for block in each_block(weights)
            ]
        self.dimensions = weights["proj"].shape[1]
        self.framing = recipe.framing
        self._heads = recipe.image_heads
        self._patch = weights["conv1.weight"].shape[-1]
        self._embed = linear(weights["conv1.weight"].permute(0, 2, 3, 1).flatten(1), None, hardware)
        self._start = weights["positional_embedding"].to(hardware.device, torch.float32, copy=True)
        self._start[0] += weights["class_embedding"].to(self._start)
        self._first_norm = norm(weights, "ln_pre", hardware)
        self._last_norm = norm(weights, "ln_post", hardware)
        self._project = linear(weights["proj"].T, None, hardware)

    def __call__(self, pixels: Tensor) -> Tensor:
        side = self._patch
        patches = pixels.to(self._start.device).unfold(1, side, side).unfold(2, side, side)
        patches = patches.permute(0, 1, 2, 4, 5, 3).flatten(1, 2)
        x = self._start.repeat(len(pixels), 1, 1)
        x[:, 1:] += self._embed(normalise(patches, self.framing).flatten(2))
        x = self._first_norm(x)
        if self._rotation is not None:
            x = x @ self._rotation
        class_token = x.new_zeros(len(x), dtype=torch.long)
        x = run(self._blocks, x, self._heads, class_token, causal=False)
        if self._rotation is not None:
            x = x @ self._rotation.T
        return self._project(self._last_norm(x))


def _quantised(weights: Weights, recipe: Recipe) -> Weights:
    path = kept_file(f"{recipe.weights_sha256}-int8.safetensors")
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        quantised = int8.quantise(weights)
        keep(path, save(quantised))
        return quantised


class PlainTextTower:
    def __init__(self, weights: Weights, recipe: Recipe, hardware: Hardware) -> None:
        self.dimensions = weights["text_projection"].shape[1]
        self._tokenizer = Tokenizer.from_str(recipe.tokenizer)
        self._begin = self._tokenizer.token_to_id("<start_of_text>")
        self._end = self._tokenizer.token_to_id("<end_of_text>")
        self._heads = recipe.text_heads
        self._words = weights["token_embedding.weight"]
        self._positions = weights["positional_embedding"].to(hardware.device, torch.float32)
        self._blocks = [
            float_block(block, recipe.quick_gelu, hardware) for block in each_block(weights)
        ]
        self._last_norm = norm(weights, "ln_final", hardware)
        self._project = linear(weights["text_projection"].T, None, hardware)

    def chunk(self, text: str) -> list[list[int]]:
        cleaned = " ".join(html.unescape(html.unescape(ftfy.fix_text(text))).split()).lower()
        return split_evenly(self._tokenizer.encode(cleaned).ids, len(self._positions) - 2)

    def __call__(self, chunks: Sequence[list[int]]) -> Tensor:
        # No token sees a later one, so padding to the model's full length would change nothing.
        longest = max(map(len, chunks))
        tokens = torch.tensor(
            [[self._begin, *chunk] + [self._end] * (1 + longest - len(chunk)) for chunk in chunks]
        )
        x = self._words[tokens].to(self._positions) + self._positions[: longest + 2]
        ends = torch.tensor([len(chunk) + 1 for chunk in chunks], device=x.device)
        return self._project(self._last_norm(run(self._blocks, x, self._heads, ends, causal=True)))
