"""Rounding weights and states to bytes, and multiplying them.

A layer copies what it keeps, so that the mapped file of its weights can leave memory.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from aspectkg_embedding.transformer import Layer, Update, Weights

ZERO = 128
# An activation rules out folding a rotation into weights, so it is done in small, cheap groups.
GROUP = 16
# Tokens in a batch: a hint by which oneDNN lays out the weights.
_USUAL_ROWS = 300

Product = Callable[[Weights, float, Tensor | None, str], Layer]
"""Makes a layer for bytes from rounded weights, a byte's step, a bias and an activation."""


def with_norm(block: Weights, norm: str, layer: str) -> tuple[Tensor, Tensor]:
    """A layer that reads the normed state, with its norm's scale and bias folded in."""
    weight = block[layer + "weight"]
    bias = block[layer + "bias"] + weight @ block[norm + "bias"]
    weight = weight * block[norm + "weight"]
    return weight - weight.mean(1, keepdim=True), bias


def round_weights(weight: Tensor, bias: Tensor) -> Weights:
    scale = peaks(weight) / 127
    levels = (weight / scale[:, None]).round().to(torch.int8)
    return {"weight": levels, "scale": scale, "bias": bias}


def peaks(weight: Tensor) -> Tensor:
    # Without VNNI, two neighbouring products are summed in 16 bits, and must not overflow.
    pairs = weight[:, 0::2] + weight[:, 1::2]
    return torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp(min=1e-12)


def hadamard_matrix() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < GROUP:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5)
    return matrix


def mix_groups(x: Tensor, hadamard: Tensor) -> Tensor:
    return (x.reshape(-1, GROUP) @ hadamard).view(x.shape)


def scaled_by_token(product: Product, layer: Weights) -> Update:
    multiply, bias = product(layer, 1.0, None, "none"), layer["bias"].clone()
    zero = torch.tensor(ZERO + 0.5)

    def update(state: Tensor, x: Tensor) -> Tensor:
        peak = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True))
        step = peak.clamp_(min=1e-12).div_(127)
        return state.addcmul_(multiply(to_bytes(x.mul_(1 / step).add_(zero))), step).add_(bias)

    return update


def to_bytes(levels: Tensor) -> Tensor:
    """Rounds down floats from 0 to 255. NumPy vectorises this cast, and torch does not."""
    return torch.from_numpy(levels.numpy().astype(np.uint8))


def matrix_product(layer: Weights, step: float, bias: Tensor | None, activation: str) -> Layer:
    weight, scale = layer["weight"], layer["scale"].clone()
    packed = torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])
    zeros = torch.zeros(len(scale), dtype=torch.long)
    variant = "none" if activation == "gelu" else ""  # GELU, not its tanh form.
    rest = step, ZERO, packed, scale, zeros, bias, 1.0, 0, torch.float32
    return lambda levels: torch.ops.onednn.qlinear_pointwise(levels, *rest, activation, [], variant)


def convolution(layer: Weights, step: float, bias: Tensor | None, activation: str) -> Layer:
    """The same product. With AVX2 alone, oneDNN packs a matrix in each call, but a filter once."""
    weight, scale = layer["weight"][:, :, None, None], layer["scale"].clone()
    width, one_by_one = weight.shape[1], ([1, 1], [0, 0], [1, 1], 1)
    packed = torch.ops.onednn.qconv_prepack(
        weight, scale, step, ZERO, *one_by_one, [1, width, _USUAL_ROWS, 1]
    )
    zeros = torch.zeros(len(scale), dtype=torch.long)
    rest = step, ZERO, packed, scale, zeros, bias, *one_by_one, 1.0, 0, torch.float32

    def multiply(levels: Tensor) -> Tensor:
        column = levels.view(1, -1, 1, width).permute(0, 3, 1, 2)
        result: Tensor = torch.ops.onednn.qconv_pointwise(column, *rest, activation, [], "")
        return result.permute(0, 2, 3, 1).view(*levels.shape[:-1], -1)

    return multiply
