"""Transformer blocks that multiply in 8-bit integers, through oneDNN on x86.

A few of CLIP's channels are far larger than the rest, and rounding to their scale would erase
the others. A rotation spreads them over many channels, and its inverse goes into the weights, so
the function is the same and no calibration pictures are needed (the idea of QuaRot). No scale is
shared between pictures, so a vector doesn't depend on what else is in the batch.
"""

import torch
from torch import Tensor
from torch.nn import functional

from aspectkg_embedding.transformer import QUICK_GELU, Block, Layer, Weights, each_block, under

_ZERO = 128
# Rotated, a normed token is close to Gaussian, so a fixed range of 4 deviations holds it.
_STEPS_PER_DEVIATION = 32
# The activation rules out folding a rotation into weights, so it is done in small, cheap groups.
_GROUP = 16
# Tokens in a batch: a hint by which oneDNN lays out the weights.
_USUAL_ROWS = 300


def quantise(weights: Weights) -> dict[str, Tensor]:
    """Converts the blocks of a QuickGELU tower. Their input must be multiplied by `rotation`."""
    blocks = each_block(weights)
    rotation = _rotation(len(blocks[0]["ln_1.weight"]))
    result = {"rotation": rotation}
    for index, stored in enumerate(blocks):
        block = {name: weight.float() for name, weight in stored.items()}
        layers = {
            "qkv": _reading(block, "ln_1.", "attn.in_proj_", rotation),
            "attention_out": _writing(block, "attn.out_proj.", rotation),
        }
        weight, bias = _reading(block, "ln_2.", "mlp.c_fc.", rotation)
        layers["expand"] = weight * QUICK_GELU, bias * QUICK_GELU
        weight, bias = _writing(block, "mlp.c_proj.", rotation)
        layers["contract"] = _mix_groups(weight, _hadamard()) / QUICK_GELU, bias
        for name, (weight, bias) in layers.items():
            prefix = f"transformer.resblocks.{index}.{name}."
            result[prefix + "weight"], result[prefix + "scale"] = _round(weight)
            result[prefix + "bias"] = bias
    return result


def _rotation(width: int) -> Tensor:
    """A fixed random rotation that leaves the all-ones vector, and so a layer norm, unchanged."""
    random = torch.randn(2, width, width, generator=torch.Generator().manual_seed(0))
    random[:, :, 0] = 1
    source, target = torch.linalg.qr(random).Q
    rotation: Tensor = source @ target.T
    return rotation


def _reading(block: Weights, norm: str, layer: str, rotation: Tensor) -> tuple[Tensor, Tensor]:
    """A layer that reads the rotated state, with its norm's scale and bias folded in."""
    weight = block[layer + "weight"]
    bias = block[layer + "bias"] + weight @ block[norm + "bias"]
    weight = weight * block[norm + "weight"]
    return (weight - weight.mean(1, keepdim=True)) @ rotation, bias


def _writing(block: Weights, layer: str, rotation: Tensor) -> tuple[Tensor, Tensor]:
    return rotation.T @ block[layer + "weight"], block[layer + "bias"] @ rotation


def _round(weight: Tensor) -> tuple[Tensor, Tensor]:
    # Without VNNI, two neighbouring products are summed in 16 bits, and must not overflow.
    pairs = weight[:, 0::2] + weight[:, 1::2]
    scale = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp(min=1e-12) / 127
    return (weight / scale[:, None]).round().to(torch.int8), scale


def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _GROUP:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5)
    return matrix


def _mix_groups(x: Tensor, hadamard: Tensor) -> Tensor:
    return (x.reshape(-1, _GROUP) @ hadamard).view(x.shape)


def block(weights: Weights) -> Block:
    """One block of the result of `quantise`."""
    contract, hadamard = _scaled_by_token(under(weights, "contract.")), _hadamard()
    return Block(
        _after_norm(under(weights, "qkv."), "none"),
        _scaled_by_token(under(weights, "attention_out.")),
        _after_norm(under(weights, "expand."), "swish"),
        lambda x: contract(_mix_groups(x, hadamard)),
    )


def _after_norm(layer: Weights, activation: str) -> Layer:
    multiply = _product(layer, 1 / _STEPS_PER_DEVIATION, layer["bias"], activation)
    width = layer["weight"].shape[1:]
    steps, zero = torch.full(width, float(_STEPS_PER_DEVIATION)), torch.full(width, _ZERO + 0.5)
    return lambda x: multiply(functional.layer_norm(x, width, steps, zero).clamp_(0, 255))


def _scaled_by_token(layer: Weights) -> Layer:
    multiply, bias = _product(layer, 1.0, None, "none"), layer["bias"]
    zero = torch.tensor(_ZERO + 0.5)

    def apply(x: Tensor) -> Tensor:
        peak = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True))
        step = peak.clamp_(min=1e-12).div_(127)
        return multiply(x.mul_(1 / step).add_(zero)).mul_(step).add_(bias)

    return apply


def _product(layer: Weights, step: float, bias: Tensor | None, activation: str) -> Layer:
    """Takes floats from 0 to 255, and rounds them down."""
    packed = torch.ops.onednn.qlinear_prepack(
        layer["weight"], [_USUAL_ROWS, layer["weight"].shape[1]]
    )
    scale = layer["scale"]
    zeros = torch.zeros(len(scale), dtype=torch.long)

    def apply(levels: Tensor) -> Tensor:
        # torch vectorises these two casts, but not the direct one.
        rounded = levels.to(torch.int16).to(torch.uint8)
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(rounded, step, _ZERO),
            *(packed, scale, zeros, bias),
            *(1.0, 0, torch.float32),
            *(activation, [], ""),
        )
        return result

    return apply
