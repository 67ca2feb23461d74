"""Transformer blocks for inference alone, over layers that may be in any precision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from aspectkg_embedding.hardware import Hardware

Weights = Mapping[str, Tensor]
Layer = Callable[[Tensor], Tensor]

QUICK_GELU = 1.702
"""QuickGELU is `silu(QUICK_GELU * x) / QUICK_GELU`."""


@dataclass(frozen=True)
class Block:
    qkv: Layer
    """Includes the norm before it."""
    attention_out: Layer
    expand: Layer
    """Includes the norm before it and the activation after it."""
    contract: Layer


def run(blocks: Sequence[Block], x: Tensor, heads: int, pooled: Tensor, causal: bool) -> Tensor:
    """The last state of token `pooled[i]` of each sequence `i`, as in CLIP. Overwrites `x`."""
    batch, length, _ = x.shape
    for block in blocks:
        q, k, v = block.qkv(x).view(batch, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        mixed = mixed.transpose(1, 2).flatten(2)
        if block is blocks[-1]:  # Nothing reads the other tokens again.
            rows = torch.arange(batch, device=x.device)
            x, mixed = x[rows, pooled], mixed[rows, pooled]
        x += block.attention_out(mixed)
        x += block.contract(block.expand(x))
    return x


def under(weights: Weights, prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def each_block(weights: Weights) -> list[dict[str, Tensor]]:
    blocks = under(weights, "transformer.resblocks.")
    count = len({name.partition(".")[0] for name in blocks})
    return [under(blocks, f"{index}.") for index in range(count)]


def norm(weights: Weights, name: str, hardware: Hardware, eps: float = 1e-5) -> Layer:
    """Norms and the sums between them stay in fp32, where rounding would add up."""
    scale, bias = (
        weights[f"{name}.{part}"].to(hardware.device, torch.float32) for part in ("weight", "bias")
    )
    return lambda x: functional.layer_norm(x, scale.shape, scale, bias, eps)


def linear(weight: Tensor, bias: Tensor | None, hardware: Hardware) -> Layer:
    weight = weight.to(hardware.device, hardware.dtype)
    bias = None if bias is None else bias.to(weight)
    return lambda x: functional.linear(x.to(weight.dtype), weight, bias)


def float_block(weights: Weights, quick_gelu: bool, hardware: Hardware, eps: float = 1e-5) -> Block:
    qkv, attention_out, expand, contract = (
        linear(weights[f"{name}weight"], weights[f"{name}bias"], hardware)
        for name in ("attn.in_proj_", "attn.out_proj.", "mlp.c_fc.", "mlp.c_proj.")
    )
    first, second = norm(weights, "ln_1", hardware, eps), norm(weights, "ln_2", hardware, eps)
    activate = _quick_gelu if quick_gelu else functional.gelu
    return Block(
        lambda x: qkv(first(x)), attention_out, lambda x: activate(expand(second(x))), contract
    )


def _quick_gelu(x: Tensor) -> Tensor:
    return functional.silu(x.mul_(QUICK_GELU), inplace=True).div_(QUICK_GELU)
