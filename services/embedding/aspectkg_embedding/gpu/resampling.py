"""`Framing.fit` for many decoded JPEGs of any sizes at once, in a fixed number of kernels.

The pictures are padded to one size. Resizing, cropping and flipping along an axis are then one
product with a matrix, of which each picture has its own.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from aspectkg.vectors import ImageInfo
from aspectkg_embedding.framing import Framing
from aspectkg_embedding.gpu.jpegs import HALF_BOTH, Jpeg

# EXIF orientations, by what they do to the stored picture.
_SIDEWAYS, _COLUMNS_REVERSED, _ROWS_REVERSED = (5, 6, 7, 8), (2, 3, 7, 8), (3, 4, 6, 7)
_TO_RGB = torch.tensor([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_TO_YCBCR = _TO_RGB.inverse()


class Axis(NamedTuple):
    stored: int
    resized: int
    first: int
    """Where the frame starts in the resized picture."""
    is_reversed: bool


class Plan(NamedTuple):
    jpeg: Jpeg
    info: ImageInfo
    kind: tuple[bool, str]
    """Whether it is sideways, and its sampling. Only pictures of one kind are framed together."""
    rows: Axis
    columns: Axis


def plan(jpeg: Jpeg, framing: Framing) -> Plan:
    is_sideways = jpeg.orientation in _SIDEWAYS
    width, height = (jpeg.height, jpeg.width) if is_sideways else (jpeg.width, jpeg.height)
    info = ImageInfo(media_type="image/jpeg", width=width, height=height)
    full_width, full_height, left, top = framing.window(info)
    rows, columns = (full_height, top), (full_width, left)
    if is_sideways:
        rows, columns = columns, rows
    return Plan(
        jpeg,
        info,
        (is_sideways, jpeg.sampling),
        Axis(jpeg.height, *rows, jpeg.orientation in _ROWS_REVERSED),
        Axis(jpeg.width, *columns, jpeg.orientation in _COLUMNS_REVERSED),
    )


def fit(
    pictures: Sequence[Tensor], plans: Sequence[Plan], framing: Framing, repeats_colour: bool
) -> Tensor:
    """Takes bytes with channels first, and gives them with channels last.

    `repeats_colour` is for a decoder that repeats colour samples, where Pillow interpolates.
    """
    is_sideways, sampling = plans[0].kind
    height, width = framing.size[::-1] if is_sideways else framing.size
    table = torch.tensor([(*plan.rows, *plan.columns) for plan in plans])
    table = table.to(pictures[0].device, non_blocking=True)
    rows, columns = table.T[..., None, None].chunk(2)
    x = _padded(pictures, rows[0], columns[0])
    if repeats_colour:
        x = _interpolate_colour(x, columns[0], sampling == HALF_BOTH)
    shrink = max(axis.stored / axis.resized for plan in plans for axis in (plan.rows, plan.columns))
    x = _resample(x, columns, width, shrink, framing.filter).mT
    x = _resample(x, rows, height, shrink, framing.filter)
    return (x if is_sideways else x.mT).permute(0, 2, 3, 1).to(torch.uint8)


def _padded(pictures: Sequence[Tensor], heights: Tensor, widths: Tensor) -> Tensor:
    """Below a picture, its last row repeats. To its right lie other pixels."""
    _, highest, widest = map(max, zip(*(picture.shape for picture in pictures), strict=True))
    flat = torch.cat([*(picture.flatten() for picture in pictures), pictures[0].new_zeros(widest)])
    areas = heights * widths
    channels = torch.arange(3, device=flat.device)[:, None]
    rows = torch.arange(highest, device=flat.device).minimum(heights - 1)
    starts = 3 * (areas.cumsum(0) - areas) + channels * areas + rows * widths
    return flat.unfold(0, widest, 1)[starts].float()


def _interpolate_colour(x: Tensor, widths: Tensor, in_rows_too: bool) -> Tensor:
    """Recovers the stored samples, and interpolates as libjpeg does. CLIP notices its rounding."""
    stored = (_TO_YCBCR.to(x.device, non_blocking=True) @ x.flatten(2)).round_().view(x.shape)
    colour = stored[:, 1:]
    # Each sample is there twice, so a neighbour's is the next pixel on one side or the other.
    columns = torch.arange(x.shape[3], device=x.device)
    beside = (columns + columns % 2 * 2 - 1).clamp(min=0).minimum(widths - 1)
    colour.lerp_(colour.gather(3, beside[:, None].expand_as(colour)), 0.25)
    if in_rows_too:
        rows = torch.arange(x.shape[2], device=x.device)
        colour.lerp_(colour[:, :, (rows + rows % 2 * 2 - 1).clamp(0, len(rows) - 1)], 0.25)
    colour.add_((8 - columns % 2) / 16 if in_rows_too else (1 + columns % 2) / 4).floor_()
    rgb = _TO_RGB.to(x.device, non_blocking=True) @ stored.flatten(2)
    return rgb.round_().clamp_(0, 255).view(x.shape)


def _resample(x: Tensor, axes: Tensor, size: int, shrink: float, filter: str) -> Tensor:
    """Along the last axis, with Pillow's weights and rounding. `axes` has the fields of `Axis`."""
    stored, resized, first, is_reversed = axes
    reach = math.ceil((1 if filter == "bilinear" else 2) * max(1, shrink))
    scale = stored / resized
    centres = (first + torch.arange(size, device=x.device) + 0.5) * scale
    places = centres.long() + torch.arange(-reach, reach + 1, device=x.device)[:, None]
    distances = (places + 0.5 - centres).abs() / scale.clamp(min=1)
    weights = (1 - distances).clamp(min=0) if filter == "bilinear" else _cubic(distances)
    weights *= (places >= 0) & (places < stored)
    weights /= weights.sum(1, keepdim=True)
    places = torch.where(is_reversed > 0, stored - 1 - places, places).clamp(0, x.shape[-1] - 1)
    matrices = x.new_zeros(len(x), x.shape[-1], size).scatter_add_(1, places, weights)
    return (x.flatten(1, 2) @ matrices).round_().clamp_(0, 255).view(*x.shape[:3], size)


def _cubic(x: Tensor) -> Tensor:
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    return torch.where(x < 1, near, far * (x < 2))
