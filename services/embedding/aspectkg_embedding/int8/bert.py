"""A GELU block of BERT, whose norms rescale the state itself, so that it can't stay rotated."""

from torch import Tensor
from torch.nn import functional

from aspectkg_embedding.int8.layers import (
    ZERO,
    hadamard_matrix,
    matrix_product,
    mix_groups,
    round_weights,
    scaled_by_token,
    to_bytes,
    with_norm,
)
from aspectkg_embedding.transformer import Block, Layer, Update, Weights

# Mixed only within a group, an outlier stays larger than if it were rotated, and needs more range.
_STEPS_PER_DEVIATION = 24


def block(weights: Weights, eps: float) -> Block:
    hadamard = hadamard_matrix()
    steps = hadamard * _STEPS_PER_DEVIATION

    def after_norm(norm: str, name: str, activation: str) -> Layer:
        weight, bias = with_norm(weights, norm, name)
        layer = round_weights(mix_groups(weight, hadamard), bias)
        multiply = matrix_product(layer, 1 / _STEPS_PER_DEVIATION, bias, activation)

        def apply(x: Tensor) -> Tensor:
            normed = functional.layer_norm(x, x.shape[-1:], eps=eps)
            return multiply(to_bytes(mix_groups(normed, steps).add_(ZERO + 0.5).clamp_(0, 255)))

        return apply

    def writing(weight: Tensor, name: str) -> Update:
        return scaled_by_token(matrix_product, round_weights(weight, weights[f"{name}.bias"]))

    contract = writing(mix_groups(weights["mlp.c_proj.weight"], hadamard), "mlp.c_proj")
    return Block(
        after_norm("ln_1.", "attn.in_proj_", "none"),
        writing(weights["attn.out_proj.weight"], "attn.out_proj"),
        after_norm("ln_2.", "mlp.c_fc.", "gelu"),
        lambda state, x: contract(state, mix_groups(x, hadamard)),
    )
