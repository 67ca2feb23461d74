"""Transformer blocks for inference alone, over layers that may be in any precision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from aspectkg_embedding.hardware import Hardware

Weights = Mapping[str, Tensor]
Layer = Callable[[Tensor], Tensor]
Update = Callable[[Tensor, Tensor], Tensor]
"""Takes a state and an input, and adds its result to the state, in place."""
Linear = Callable[[Tensor, Tensor | None, Hardware], Layer]
"""Makes a layer of a weight and a bias."""

QUICK_GELU = 1.702
"""QuickGELU is `silu(QUICK_GELU * x) / QUICK_GELU`."""


@dataclass(frozen=True)
class Block:
    qkv: Layer
    """Includes the norm before it."""
    attention_out: Update
    expand: Layer
    """Includes the norm before it and the activation after it."""
    contract: Update


def run(
    blocks: Sequence[Block],
    x: Tensor,
    attend: Callable[[int, Tensor], Tensor],
    pooled: Tensor | int,
) -> Tensor:
    """The last state of the tokens `x[:, pooled]`, as in CLIP. Overwrites `x`.

    `attend` takes a block's number, and its queries, keys and values.
    """
    for depth, block in enumerate(blocks):
        mixed = attend(depth, block.qkv(x))
        if block is blocks[-1]:  # Nothing reads the other tokens again.
            x, mixed = x[:, pooled].contiguous(), mixed[:, pooled].contiguous()
        x = block.attention_out(x, mixed)
        x = block.contract(x, block.expand(x))
    return x


def attention(qkv: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    """The axes of both `qkv` and the result are sequence, token and channel."""
    q, k, v = qkv.view(*qkv.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
    return functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


def same_text(lengths: Sequence[int], device: torch.device) -> Tensor:
    """For texts that lie end to end, whether each two tokens belong to one."""
    owners = [text for text, length in enumerate(lengths) for _ in range(length)]
    owner = torch.tensor(owners, device=device)
    return owner[:, None] == owner


def under(weights: Weights, prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def each_block(weights: Weights) -> list[dict[str, Tensor]]:
    blocks = under(weights, "transformer.resblocks.")
    count = len({name.partition(".")[0] for name in blocks})
    return [under(blocks, f"{index}.") for index in range(count)]


def norm(
    weights: Weights, name: str, hardware: Hardware, eps: float = 1e-5, gain: float = 1
) -> Layer:
    """Norms and the sums between them stay in fp32, where rounding would add up."""
    scale, bias = (
        weights[f"{name}.{part}"].to(hardware.device, torch.float32) * gain
        for part in ("weight", "bias")
    )
    shape = scale.shape
    return lambda x: torch.layer_norm(x, shape, scale, bias, eps)


def linear(weight: Tensor, bias: Tensor | None, hardware: Hardware) -> Layer:
    weight = weight.to(hardware.device, hardware.dtype)
    bias = None if bias is None else bias.to(weight)
    return lambda x: functional.linear(x.to(weight.dtype), weight, bias)


def packed_linear(weight: Tensor, bias: Tensor | None, _: Hardware) -> Layer:
    """fp32 arithmetic on weights that are held in fp16, as OpenAI's were trained. For x86.

    With a few tokens, the time goes into reading the weights, and this halves it.
    """
    bias = None if bias is None else bias.to(torch.float32, copy=True)
    packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), bias)
    multiply = torch.ops.quantized.linear_dynamic_fp16.default.op  # Skips checks in Python.
    return lambda x: multiply(x, packed)


def float_block(
    weights: Weights,
    quick_gelu: bool,
    hardware: Hardware,
    eps: float = 1e-5,
    make_linear: Linear = linear,
) -> Block:
    def layer(name: str, gain: float = 1) -> Layer:
        return make_linear(weights[f"{name}weight"], weights[f"{name}bias"] * gain, hardware)

    # QuickGELU's factor goes into the norm before it and comes out in the sum after it.
    gain = QUICK_GELU if quick_gelu else 1
    activate = partial(functional.silu, inplace=True) if quick_gelu else functional.gelu
    first, second = norm(weights, "ln_1", hardware, eps), norm(weights, "ln_2", hardware, eps, gain)
    qkv, attention_out = layer("attn.in_proj_"), layer("attn.out_proj.")
    expand, contract = layer("mlp.c_fc.", gain), layer("mlp.c_proj.", gain)
    return Block(
        lambda x: qkv(first(x)),
        lambda x, mixed: x.add_(attention_out(mixed)),
        lambda x: activate(expand(second(x))),
        lambda x, hidden: x.add_(contract(hidden), alpha=1 / gain),
    )
