"""Plain CLIP models (a ViT and a causal text tower), run straight from their mapped weights."""

import html
from collections.abc import Sequence
from itertools import accumulate, chain

import ftfy
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from aspectkg_embedding.hardware import Hardware
from aspectkg_embedding.int8 import vit as int8_vit
from aspectkg_embedding.recipe import Recipe, keep, kept_file
from aspectkg_embedding.towers import TextTower, normalise, split_evenly
from aspectkg_embedding.transformer import (
    Weights,
    attention,
    each_block,
    float_block,
    linear,
    norm,
    packed_linear,
    run,
    same_text,
    under,
)

# Rounding harms some checkpoints more than others, so int8 is for those that were measured.
_FAITHFUL_IN_INT8 = {
    "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31": "ViT-B-32-quickgelu/openai",
}


class PlainModel:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        self._recipe = recipe
        self._hardware = hardware

    def image_tower(self) -> "PlainImageTower":
        return PlainImageTower(self._recipe, self._hardware)

    def text_tower(self) -> "PlainTextTower":
        return PlainTextTower(self._recipe, self._hardware)


class PlainImageTower:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        weights = under(load_file(recipe.weights), "visual.")
        self.dimensions = weights["proj"].shape[1]
        self.framing = recipe.framing
        self._patch = weights["conv1.weight"].shape[-1]
        filters = weights["conv1.weight"].permute(0, 2, 3, 1).contiguous()
        if hardware.int8 and recipe.weights_sha256 in _FAITHFUL_IN_INT8:
            hardware = Hardware(hardware.device, torch.float32)
            self._embed = int8_vit.patch_layer(filters, self.framing)
            self._transform = int8_vit.transformer(_quantised(weights, recipe), recipe.image_heads)
        else:
            embed = linear(filters.flatten(1), None, hardware)
            self._embed = lambda patches: embed(normalise(patches, self.framing).flatten(2))
            blocks = [
                float_block(block, recipe.quick_gelu, hardware) for block in each_block(weights)
            ]
            heads = recipe.image_heads
            self._transform = lambda x: run(blocks, x, lambda _, qkv: attention(qkv, heads), 0)
        self._start = weights["positional_embedding"].to(hardware.device, torch.float32, copy=True)
        self._start[0] += weights["class_embedding"].to(self._start)
        self._first_norm = norm(weights, "ln_pre", hardware)
        self._last_norm = norm(weights, "ln_post", hardware)
        self._project = linear(weights["proj"].T.clone(), None, hardware)

    def __call__(self, pixels: Tensor) -> Tensor:
        side = self._patch
        patches = pixels.to(self._start.device).unfold(1, side, side).unfold(2, side, side)
        x = self._start.repeat(len(pixels), 1, 1)
        x[:, 1:] += self._embed(patches.permute(0, 1, 2, 4, 5, 3).flatten(1, 2))
        return self._project(self._last_norm(self._transform(self._first_norm(x))))


def _quantised(weights: Weights, recipe: Recipe) -> Weights:
    path = kept_file(f"{recipe.weights_sha256}-int8.safetensors")
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        quantised = int8_vit.quantise(weights)
        keep(path, save(quantised))
        return quantised


class PlainTextTower(TextTower[list[int]]):
    """A batch's texts lie end to end, so nothing is spent on padding.

    No token sees a later one, so the start token's keys and values are the same for every text.
    They are worked out once.
    """

    batch_tokens = 160  # Attention spans the batch, so its cost grows with the square of this.

    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        # Two mappings, so that the one whose weights are packed can leave memory.
        self._words = load_file(recipe.weights)["token_embedding.weight"]
        weights = load_file(recipe.weights)
        self.dimensions = weights["text_projection"].shape[1]
        self._tokenizer = Tokenizer.from_str(recipe.tokenizer)
        self._end = self._token("<end_of_text>")
        self._heads = recipe.text_heads
        positions = weights["positional_embedding"]
        self._positions = positions.to(hardware.device, torch.float32, copy=True)
        make_linear = packed_linear if hardware.int8 else linear
        self._blocks = [
            float_block(block, recipe.quick_gelu, hardware, make_linear=make_linear)
            for block in each_block(weights)
        ]
        self._last_norm = norm(weights, "ln_final", hardware)
        self._project = make_linear(weights["text_projection"].T, None, hardware)
        self._start = self._start_token()

    def chunk(self, text: str) -> list[list[int]]:
        cleaned = " ".join(html.unescape(html.unescape(ftfy.fix_text(text))).split()).lower()
        pieces = split_evenly(self._tokenizer.encode(cleaned).ids, len(self._positions) - 2)
        return [[*piece, self._end] for piece in pieces]

    def __call__(self, chunks: Sequence[list[int]]) -> Tensor:
        lengths = [len(chunk) for chunk in chunks]
        places = [place for length in lengths for place in range(1, length + 1)]
        x = self._embed(list(chain(*chunks)), places)
        visible = same_text([1, *lengths], x.device).tril_()
        visible[:, 0] = True

        def attend(depth: int, qkv: Tensor) -> Tensor:
            return attention(torch.cat([self._start[depth], qkv], 1), self._heads, visible)[:, 1:]

        ends = torch.tensor(list(accumulate(lengths)), device=x.device) - 1
        return self._project(self._last_norm(run(self._blocks, x, attend, ends)[0]))

    def _start_token(self) -> list[Tensor]:
        """Its query, key and value in each block."""
        found = []

        def attend(_: int, qkv: Tensor) -> Tensor:
            found.append(qkv)
            return attention(qkv, self._heads)

        x = self._embed([self._token("<start_of_text>")], [0])
        run(self._blocks, x, attend, 0)
        return found

    def _token(self, name: str) -> int:
        token = self._tokenizer.token_to_id(name)
        assert token is not None
        return token

    def _embed(self, tokens: list[int], places: list[int]) -> Tensor:
        return (self._words[tokens].to(self._positions) + self._positions[places])[None]
