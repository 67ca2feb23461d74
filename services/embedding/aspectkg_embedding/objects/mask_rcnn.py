"""torchvision's Mask R-CNN, whose feature pyramid may have dilated output convolutions."""

from collections.abc import Iterator
from typing import Any

import orjson
import safetensors.torch
import timm
import torch
from PIL import Image
from pydantic import BaseModel, ValidationError
from torch import nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.transforms.functional import to_tensor

from aspectkg.errors import ModelError
from aspectkg.jobs import FineTuning
from aspectkg_embedding.objects.finding import Find, require_finite

_PRETRAINED = "{}.a1_in1k"
_DESIGN = "aspectkg-mask-rcnn"
_LONGEST_TO_SHORTEST = 1333 / 800
_LEAST_SCORE = 0.01


class Design(BaseModel):
    """All that a file needs beside its weights."""

    options: FineTuning
    categories: dict[int, str]
    """In the order of the labels, which start at 1."""
    has_masks: bool


def build(design: Design, pretrained: bool = False) -> Any:
    options = design.options
    # Frozen norms suit small batches, but only weights that were trained with their statistics.
    norms = {} if options.pretrained else {"norm_layer": lambda width: nn.GroupNorm(32, width)}
    backbone = resnet_fpn_backbone(
        backbone_name=options.backbone, weights=None, trainable_layers=5, **norms
    )
    if pretrained:
        weights = timm.create_model(_PRETRAINED.format(options.backbone), True, num_classes=0)
        backbone.body.load_state_dict(weights.state_dict())
        for early in (backbone.body.conv1, backbone.body.layer1):
            early.requires_grad_(False)
    for conv, *_ in backbone.fpn.layer_blocks:
        conv.dilation = conv.padding = (options.dilation, options.dilation)
    model = MaskRCNN(
        backbone,
        len(design.categories) + 1,
        min_size=options.image_size,
        max_size=round(options.image_size * _LONGEST_TO_SHORTEST),
        box_score_thresh=_LEAST_SCORE,
        **_proposals(options.image_size),
    )
    if not design.has_masks:
        heads = model.roi_heads
        heads.mask_roi_pool = heads.mask_head = heads.mask_predictor = None
    return model


def _proposals(side: int) -> dict[str, int]:
    """torchvision's numbers are for a side of 800. A smaller picture has fewer places to try."""
    usual = {"box_batch_size_per_image": 512, "rpn_post_nms_top_n_test": 1000}
    return {name: max(16, count * min(side, 800) // 800) for name, count in usual.items()}


def to_bytes(model: Any, design: Design) -> bytes:
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    return safetensors.torch.save(weights, {_DESIGN: design.model_dump_json()})


def from_bytes(data: bytes, device: torch.device) -> "Trained":
    try:
        # The library reads metadata only from a path.
        header = orjson.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        design = Design.model_validate_json(header["__metadata__"][_DESIGN])
    except (orjson.JSONDecodeError, KeyError, TypeError, ValidationError):
        raise ModelError(
            "ASPECTKG_DETECTION_MODEL names a file that `aspectkg train --task objects` did not"
            " write. For a transformers model, name its folder."
        ) from None
    model = build(design)
    model.load_state_dict(safetensors.torch.load(data))
    return Trained(model.to(device), design)


class Trained:
    def __init__(self, model: Any, design: Design) -> None:
        self._model = model.eval()
        self._categories = list(design.categories.items())
        self._device = next(model.parameters()).device

    def __call__(self, image: Image.Image, min_confidence: float) -> Iterator[Find]:
        # The model would shrink it anyway, but then draw every mask at the size it was given.
        scale = min(1, self._model.transform.max_size / max(image.size))
        small = image.resize((round(image.width * scale), round(image.height * scale)))
        (found,) = self._model([to_tensor(small).to(self._device)])
        require_finite(found["boxes"])
        stretch = [image.width / small.width, image.height / small.height] * 2
        boxes = found["boxes"] * found["boxes"].new_tensor(stretch)
        for index, score in enumerate(found["scores"].tolist()):
            if score >= min_confidence:
                mask = found["masks"][index, 0] if "masks" in found else None
                number, name = self._categories[int(found["labels"][index]) - 1]
                yield Find(number, name, score, boxes[index].tolist(), mask)
