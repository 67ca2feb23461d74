"""Transformer blocks that multiply in 8-bit integers, through oneDNN on x86.

A few of CLIP's channels are far larger than the rest, and rounding to their scale would erase
the others. A rotation spreads them over many channels, and its inverse goes into the weights, so
the function is the same and no calibration pictures are needed (the idea of QuaRot). No scale is
shared between tokens, so a vector doesn't depend on what else is in the batch.
"""

import torch
from torch import Tensor
from torch.nn import functional

from aspectkg_embedding.transformer import (
    QUICK_GELU,
    Block,
    Layer,
    Update,
    Weights,
    each_block,
    under,
)

_ZERO = 128
# Rotated, a normed token is close to Gaussian, so a fixed range of 4 deviations holds it.
_STEPS_PER_DEVIATION = 32
# Mixed only within a group, an outlier stays larger, so it needs a wider range.
_GROUP_STEPS_PER_DEVIATION = 24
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
        weight, bias = _reading(block, "ln_1.", "attn.in_proj_")
        layers = {
            "qkv": (weight @ rotation, bias),
            "attention_out": _writing(block, "attn.out_proj.", rotation),
        }
        weight, bias = _reading(block, "ln_2.", "mlp.c_fc.")
        layers["expand"] = weight @ rotation * QUICK_GELU, bias * QUICK_GELU
        weight, bias = _writing(block, "mlp.c_proj.", rotation)
        layers["contract"] = _mix_groups(weight, _hadamard()) / QUICK_GELU, bias
        for name, (weight, bias) in layers.items():
            for part, tensor in round_weights(weight, bias).items():
                result[f"transformer.resblocks.{index}.{name}.{part}"] = tensor
    return result


def _rotation(width: int) -> Tensor:
    """A fixed random rotation that leaves the all-ones vector, and so a layer norm, unchanged."""
    random = torch.randn(2, width, width, generator=torch.Generator().manual_seed(0))
    random[:, :, 0] = 1
    source, target = torch.linalg.qr(random).Q
    rotation: Tensor = source @ target.T
    return rotation


def _reading(block: Weights, norm: str, layer: str) -> tuple[Tensor, Tensor]:
    """A layer that reads the normed state, with its norm's scale and bias folded in."""
    weight = block[layer + "weight"]
    bias = block[layer + "bias"] + weight @ block[norm + "bias"]
    weight = weight * block[norm + "weight"]
    return weight - weight.mean(1, keepdim=True), bias


def _writing(block: Weights, layer: str, rotation: Tensor) -> tuple[Tensor, Tensor]:
    return rotation.T @ block[layer + "weight"], block[layer + "bias"] @ rotation


def round_weights(weight: Tensor, bias: Tensor) -> Weights:
    # Without VNNI, two neighbouring products are summed in 16 bits, and must not overflow.
    pairs = weight[:, 0::2] + weight[:, 1::2]
    scale = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp(min=1e-12) / 127
    levels = (weight / scale[:, None]).round().to(torch.int8)
    return {"weight": levels, "scale": scale, "bias": bias}


def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _GROUP:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5)
    return matrix


def _mix_groups(x: Tensor, hadamard: Tensor) -> Tensor:
    return (x.reshape(-1, _GROUP) @ hadamard).view(x.shape)


def block(weights: Weights) -> Block:
    """One block of the result of `quantise`."""
    return Block(
        _after_norm(under(weights, "qkv."), "none"),
        _scaled_by_token(under(weights, "attention_out.")),
        _after_norm(under(weights, "expand."), "swish"),
        _mixed_and_scaled(under(weights, "contract.")),
    )


def post_norm_block(weights: Weights, eps: float) -> Block:
    """A GELU block of BERT, whose norms rescale the state itself, so that it can't stay rotated."""
    hadamard = _hadamard()
    steps = hadamard * _GROUP_STEPS_PER_DEVIATION

    def after_norm(norm: str, name: str, activation: str) -> Layer:
        weight, bias = _reading(weights, norm, name)
        layer = round_weights(_mix_groups(weight, hadamard), bias)
        multiply = _product(layer, 1 / _GROUP_STEPS_PER_DEVIATION, bias, activation)

        def apply(x: Tensor) -> Tensor:
            normed = functional.layer_norm(x, x.shape[-1:], eps=eps)
            return multiply(_mix_groups(normed, steps).add_(_ZERO + 0.5).clamp_(0, 255))

        return apply

    contract = _mix_groups(weights["mlp.c_proj.weight"], hadamard)
    return Block(
        after_norm("ln_1.", "attn.in_proj_", "none"),
        _scaled_by_token(
            round_weights(weights["attn.out_proj.weight"], weights["attn.out_proj.bias"])
        ),
        after_norm("ln_2.", "mlp.c_fc.", "gelu"),
        _mixed_and_scaled(round_weights(contract, weights["mlp.c_proj.bias"])),
    )


def _mixed_and_scaled(layer: Weights) -> Update:
    multiply, hadamard = _scaled_by_token(layer), _hadamard()
    return lambda state, x: multiply(state, _mix_groups(x, hadamard))


def _after_norm(layer: Weights, activation: str) -> Layer:
    multiply = _product(layer, 1 / _STEPS_PER_DEVIATION, layer["bias"], activation)
    width = layer["weight"].shape[1:]
    steps, zero = torch.full(width, float(_STEPS_PER_DEVIATION)), torch.full(width, _ZERO + 0.5)
    return lambda x: multiply(functional.layer_norm(x, width, steps, zero).clamp_(0, 255))


def _scaled_by_token(layer: Weights) -> Update:
    multiply, bias = _product(layer, 1.0, None, "none"), layer["bias"]
    zero = torch.tensor(_ZERO + 0.5)

    def apply(state: Tensor, x: Tensor) -> Tensor:
        peak = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True))
        step = peak.clamp_(min=1e-12).div_(127)
        return state.addcmul_(multiply(x.mul_(1 / step).add_(zero)), step).add_(bias)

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
            *(activation, [], "none" if activation == "gelu" else ""),  # GELU, not its tanh form.
        )
        return result

    return apply
