"""A ResNet's inference on x86, through oneDNN.

Each convolution takes in its batch norm, its ReLU and any shortcut, and features stay channels
last. The costly ones multiply in int8. Their input is scaled by its own largest value, so no
calibration pictures are needed, and the shortcuts stay in fp32.
"""

from typing import Any

import torch
from timm.models.resnet import Bottleneck
from torch import Tensor, nn

from aspectkg_embedding.int8.layers import round_weights

_EPSILON = 1e-5
# With fewer products for each input value, rounding it costs more time than int8 saves.
_LEAST_PRODUCTS = 500


class _Folded:
    """A convolution and the batch norm after it, as one."""

    def __init__(self, conv: Any, norm: Any) -> None:
        scale = norm.weight * (norm.running_var + _EPSILON).rsqrt()
        self.weight: Tensor = conv.weight * scale[:, None, None, None]
        self.bias: Tensor = norm.bias - norm.running_mean * scale
        self.stride, self.padding, self.dilation = conv.stride, conv.padding, conv.dilation


class _Exact:
    def __init__(self, conv: _Folded, activation: str) -> None:
        shape = conv.padding, conv.stride, conv.dilation, 1
        weight = conv.weight.contiguous(memory_format=torch.channels_last)
        self._layer = torch.ops.mkldnn._reorder_convolution_weight(weight, *shape), conv.bias
        self._shape = shape
        self._activation: Any = activation, [], ""

    def __call__(self, x: Tensor, shortcut: Tensor | None = None) -> Any:
        layer = x, *self._layer, *self._shape
        if shortcut is None:
            return torch.ops.mkldnn._convolution_pointwise(*layer, *self._activation)
        add = torch.ops.mkldnn._convolution_pointwise_.binary
        return add(shortcut, *layer, "add", 1.0, *self._activation)


class _Rounded:
    """Its input must not be negative."""

    def __init__(self, conv: _Folded, activation: str) -> None:
        channels_last = conv.weight.permute(0, 2, 3, 1)
        rounded = round_weights(channels_last.flatten(1), conv.bias)
        weight = rounded["weight"].view(channels_last.shape).permute(0, 3, 1, 2).contiguous()
        self._shape = conv.stride, conv.padding, conv.dilation, 1
        packed = torch.ops.onednn.qconv_prepack(weight, rounded["scale"], 1.0, 0, *self._shape)
        self._weight = packed, rounded["scale"], torch.zeros(len(weight), dtype=torch.long)
        self._bias = conv.bias
        self._activation: Any = activation, [], ""

    def __call__(self, x: Tensor, shortcut: Tensor | None = None) -> Any:
        step = max(x.permute(0, 2, 3, 1).amax().item(), 1e-12) / 255
        # torch vectorises these two casts, but not the direct one.
        levels = torch.add(torch.tensor(0.5), x, alpha=1 / step).to(torch.int16).to(torch.uint8)
        inputs = levels, step, 0, *self._weight
        rest = self._bias, *self._shape, 1.0, 0, torch.float32
        if shortcut is None:
            return torch.ops.onednn.qconv_pointwise(*inputs, *rest, *self._activation)
        add = torch.ops.onednn.qconv2d_pointwise.binary
        return add(*inputs, shortcut, *rest, 1.0, 0, "sum", 1.0, *self._activation)


def _fused(conv: _Folded, activation: str = "relu") -> _Exact | _Rounded:
    products = conv.weight[:, 0].numel() / (conv.stride[0] * conv.stride[1])
    return (_Rounded if products >= _LEAST_PRODUCTS else _Exact)(conv, activation)


class _Block:
    def __init__(self, block: Any) -> None:
        self._narrow = _fused(_Folded(block.conv1, block.bn1))
        self._middle = _fused(_Folded(block.conv2, block.bn2))
        self._widen = _fused(_Folded(block.conv3, block.bn3))
        self._shortcut = block.downsample and _fused(_Folded(*block.downsample), "none")

    def __call__(self, x: Tensor) -> Any:
        """May overwrite `x`."""
        inner = self._middle(self._narrow(x))
        return self._widen(inner, self._shortcut(x) if self._shortcut else x)


def is_plain(net: Any) -> bool:
    """Whether this is a timm ResNet with bottleneck blocks, and none of the later variations."""
    plain = (nn.Conv2d, nn.ReLU, nn.Identity, nn.MaxPool2d, nn.Sequential, Bottleneck)
    children = ["conv1", "bn1", "act1", "maxpool", *(f"layer{n}" for n in (1, 2, 3, 4))]
    return (
        [name for name, _ in net.named_children()] == children
        and isinstance(net.conv1, nn.Conv2d)
        and all(
            getattr(module, "groups", 1) == 1
            and (type(module) in plain or type(module).__name__.endswith("FrozenBatchNorm2d"))
            for module in list(net.modules())[1:]
        )
    )


class FusedResNet(nn.Module):
    """Stands in for a timm feature extractor that `is_plain`."""

    @torch.no_grad()
    def __init__(self, net: Any) -> None:
        super().__init__()
        self._stem, self._pool = _Exact(_Folded(net.conv1, net.bn1), "relu"), net.maxpool
        self._stages = [
            (name in net.return_layers, [_Block(block) for block in stage])
            for name, stage in net.named_children()
            if name.startswith("layer")
        ]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        x = self._pool(self._stem(pixels.contiguous(memory_format=torch.channels_last)))
        features = []
        for is_wanted, blocks in self._stages:
            for block in blocks:  # The first has a shortcut of its own, so it overwrites nothing.
                x = block(x)
            if is_wanted:
                features.append(x)
        return features
