"""CLIP's image tower, with its state rotated throughout."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from aspectkg_embedding.framing import Framing
from aspectkg_embedding.int8.layers import (
    GROUP,
    ZERO,
    Product,
    convolution,
    hadamard_matrix,
    matrix_product,
    mix_groups,
    peaks,
    round_weights,
    scaled_by_token,
    to_bytes,
    with_norm,
)
from aspectkg_embedding.transformer import (
    QUICK_GELU,
    Block,
    Layer,
    Weights,
    attention,
    each_block,
    run,
    under,
)

# Rotated, a normed token is close to Gaussian, so a fixed range of 4 deviations holds it.
_STEPS_PER_DEVIATION = 32
# In levels of 255. Few photographs are rougher.
_ROUGH = 12


def quantise(weights: Weights) -> dict[str, Tensor]:
    """Converts the blocks of a QuickGELU tower."""
    blocks = each_block(weights)
    rotation = _rotation(len(blocks[0]["ln_1.weight"]))
    result = {"rotation": rotation}
    for index, stored in enumerate(blocks):
        block = {name: weight.float() for name, weight in stored.items()}
        weight, bias = with_norm(block, "ln_1.", "attn.in_proj_")
        layers = {
            "qkv": (weight @ rotation, bias),
            "attention_out": _writing(block, "attn.out_proj.", rotation),
        }
        weight, bias = with_norm(block, "ln_2.", "mlp.c_fc.")
        layers["expand"] = weight @ rotation * QUICK_GELU, bias * QUICK_GELU
        weight, bias = _writing(block, "mlp.c_proj.", rotation)
        layers["contract"] = mix_groups(weight, hadamard_matrix()) / QUICK_GELU, bias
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


def _writing(block: Weights, layer: str, rotation: Tensor) -> tuple[Tensor, Tensor]:
    return rotation.T @ block[layer + "weight"], block[layer + "bias"] @ rotation


def patch_layer(filters: Tensor, framing: Framing) -> Layer:
    """Embeds patches of bytes. The axes of `filters` are output, row, column and channel.

    A patch is mostly smooth, and the filters look for its small changes. So each weight's rounding
    error is passed on to its neighbours, where the two cancel. On grain, dithering or print they
    add up instead, so a rough picture gets the exact weights.
    """
    mean, std = 255 * torch.tensor([framing.mean, framing.std])
    filters = filters / std
    bias = (filters * (ZERO - mean)).sum((1, 2, 3))
    scale = peaks(filters.flatten(1)) / 123  # Each of a pair may move by 2.
    sums = (filters / scale[:, None, None, None]).cumsum(1).cumsum(2).round()
    levels = functional.pad(sums, (0, 0, 1, 0, 1, 0)).diff(dim=1).diff(dim=2)
    layer = {"weight": levels.flatten(1).to(torch.int8), "scale": scale}
    multiply = _picture_product()(layer, 1.0, bias, "none")

    def embed(pictures: Tensor) -> Tensor:
        x = multiply(pictures.flatten(2))
        for row, patches in enumerate(pictures):  # One by one, so that the batch changes no sum.
            if _roughness(patches) > _ROUGH:
                centred = patches.flatten(1).float() - ZERO
                x[row] = functional.linear(centred, filters.flatten(1), bias)
        return x

    return embed


def _roughness(patches: Tensor) -> float:
    """How far a square of four pixels is from an even slope, on average, in green."""
    return float(patches[..., 1].float().diff(dim=1).diff(dim=2).abs_().mean())


def transformer(quantised: Weights, heads: int) -> Layer:
    """Runs the result of `quantise`, and gives the first token's last state."""
    rotation, stored = quantised["rotation"].clone(), each_block(quantised)
    blocks = [_block(weights) for weights in stored]
    blocks[-1] = replace(blocks[-1], qkv=lambda x: x)
    attend_last = _first_token_attention(stored[-1], heads)

    def attend(depth: int, qkv: Tensor) -> Tensor:
        return attend_last(qkv) if depth == len(blocks) - 1 else attention(qkv, heads)

    return lambda x: run(blocks, x @ rotation, attend, pooled=0) @ rotation.T


def _block(weights: Weights) -> Block:
    product, hadamard = _picture_product(), hadamard_matrix()
    contract = scaled_by_token(product, under(weights, "contract."))

    def mix(x: Tensor) -> Tensor:
        """Faster than `mix_groups`, but compiled for each shape."""
        groups = x.view(-1, GROUP)
        mixed: Tensor = torch.ops.mkldnn._linear_pointwise(groups, hadamard, None, "none", [], "")
        return mixed.view(x.shape)

    return Block(
        _after_norm(product, under(weights, "qkv."), "none"),
        scaled_by_token(product, under(weights, "attention_out.")),
        _after_norm(product, under(weights, "expand."), "swish"),
        lambda state, x: contract(state, mix(x)),
    )


def _after_norm(product: Product, layer: Weights, activation: str) -> Layer:
    multiply = product(layer, 1 / _STEPS_PER_DEVIATION, layer["bias"].clone(), activation)
    width = layer["weight"].shape[1:]
    steps, zero = torch.full(width, float(_STEPS_PER_DEVIATION)), torch.full(width, ZERO + 0.5)
    return lambda x: multiply(to_bytes(torch.layer_norm(x, width, steps, zero).clamp_(0, 255)))


def _first_token_attention(weights: Weights, heads: int) -> Layer:
    """A block's attention for the first token alone, straight from the state.

    With one query, it is cheaper to take that back through the keys' weights, and to mix the tokens
    before the values' weights, than to work out every token's key and value.
    """
    layer = under(weights, "qkv.")
    width = layer["weight"].shape[1]
    queries, keys, values = (layer["weight"] * layer["scale"][:, None]).view(3, heads, -1, width)
    query_bias, _, value_bias = layer["bias"].clone().view(3, heads, 1, -1)

    def attend(x: Tensor) -> Tensor:
        tokens = torch.layer_norm(x, [width])
        query = functional.linear(tokens[:, 0], queries.flatten(0, 1))
        query = query.view(len(x), heads, -1).transpose(0, 1) + query_bias
        scores = (query @ keys).transpose(0, 1) @ tokens.mT / query.shape[-1] ** 0.5
        mixed: Tensor = (scores.softmax(-1) @ tokens).transpose(0, 1) @ values.mT + value_bias
        return mixed.transpose(0, 1).reshape(len(x), 1, width)

    return attend


def _picture_product() -> Product:
    """A convolution is compiled for each shape, of which pictures have few."""
    cpu = torch.cpu.get_capabilities()
    return matrix_product if cpu["avx512_f"] or cpu["avx_vnni"] else convolution
