"""Detection and instance segmentation checkpoints of `transformers`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from logging import ERROR
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from transformers.utils import logging

from aspectkg.categories import coco_categories
from aspectkg.errors import ModelError
from aspectkg_embedding.hardware import Hardware
from aspectkg_embedding.objects import resnet
from aspectkg_embedding.objects.finding import Find, Finder, require_finite

_SEGMENTERS = (
    "DetrForSegmentation",
    "MaskFormerForInstanceSegmentation",
    "Mask2FormerForUniversalSegmentation",
)
# Some COCO models spell a few names in their own way, such as `aeroplane` and `sofa`.
_LEAST_COCO_NAMES = 70


def load(name: str, hardware: Hardware) -> Finder:
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    processor, model = _read_cached(name) or _read(name)
    if hardware.int8 and type(model).__name__ == "DetrForObjectDetection":
        backbone = model.model.backbone
        if resnet.is_plain(backbone.model):
            backbone.model = resnet.FusedResNet(backbone.model)
    # Boxes in bf16 would be pixels off, so a CPU keeps fp32 outside the backbone.
    if hardware.int8:
        hardware = Hardware(hardware.device, torch.float32)
    kind = _Segmenter if type(model).__name__ in _SEGMENTERS else _Boxer
    return kind(processor, model.to(hardware.device), hardware)


def _read_cached(name: str) -> tuple[Any, Any] | None:
    """Given a repository's name, the library makes requests even when it has every file."""
    file = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
    if isinstance(file, str):
        with suppress(OSError):  # A download may have been interrupted.
            return _read(name, Path(file).parent)
    return None


def _read(name: str, folder: Path | None = None) -> tuple[Any, Any]:
    place, options = str(folder or name), {"trust_remote_code": False}
    library: Any = transformers
    config = library.AutoConfig.from_pretrained(place, **options)
    segmenter = next((kind for kind in config.architectures or () if kind in _SEGMENTERS), None)
    if not segmenter and type(config) not in library.MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise ModelError(
            f"{name!r} is a {config.model_type} model, which finds no objects. Set"
            " ASPECTKG_DETECTION_MODEL to a detection or instance segmentation model."
        )
    kind = getattr(library, segmenter or "AutoModelForObjectDetection")
    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)  # It prints a table of the weights that it had no use for.
    try:
        model, report = kind.from_pretrained(
            place, dtype=torch.float32, output_loading_info=True, **options
        )
        processor = library.AutoImageProcessor.from_pretrained(place, **options)
    finally:
        logging.set_verbosity(verbosity)
    # The library would fill them at random. Swin's last norm is not used by these models.
    if missing := sorted(key for key in report["missing_keys"] if "swin.layernorm" not in key):
        raise ModelError(f"The model {name!r} lacks {len(missing)} weights, such as {missing[0]}.")
    return processor, model.eval()


def categories_of(labels: Mapping[int, str]) -> dict[int, tuple[int, str]]:
    """The id and name of each label. Of a COCO model, only its 80 kinds of object, as in COCO."""
    coco = sorted((each.coco_id, each.name) for each in coco_categories().values())
    for known in ({number: (number, name) for number, name in coco}, dict(enumerate(coco))):
        if (
            sum(labels.get(label) == name for label, (_, name) in known.items())
            >= _LEAST_COCO_NAMES
        ):
            return known
    return {label: (label, name) for label, name in labels.items() if name != "N/A"}


class _Pretrained:
    def __init__(self, processor: Any, model: Any, hardware: Hardware) -> None:
        self._processor = processor
        self._model = model
        self._hardware = hardware
        self._categories = categories_of(model.config.id2label)

    def _run(self, image: Image.Image) -> tuple[Any, Any]:
        inputs = self._processor(images=image, return_tensors="pt").to(self._hardware.device)
        with self._hardware.autocast():
            return inputs, self._model(**inputs)


class _Boxer(_Pretrained):
    def __call__(self, image: Image.Image, min_confidence: float) -> Iterator[Find]:
        _, outputs = self._run(image)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        require_finite(outputs.pred_boxes)
        (found,) = self._processor.post_process_object_detection(
            outputs, threshold=0, target_sizes=[(image.height, image.width)]
        )
        columns = (found[column].tolist() for column in ("labels", "scores", "boxes"))
        for label, score, corners in zip(*columns, strict=True):
            if score >= min_confidence and label in self._categories:
                yield Find(*self._categories[label], score, corners)


class _Segmenter(_Pretrained):
    """Reads the queries itself: the library paints all masks on one map, which loses overlaps."""

    def __call__(self, image: Image.Image, min_confidence: float) -> Iterator[Find]:
        inputs, outputs = self._run(image)
        is_detr = "pred_masks" in outputs
        classes = outputs["logits" if is_detr else "class_queries_logits"][0].float()
        shapes = outputs["pred_masks" if is_detr else "masks_queries_logits"][0].float()
        require_finite(classes, shapes)
        # The processor may have padded the picture below and to the right.
        real = inputs["pixel_mask"][0].float()
        rows = round(shapes.shape[1] * real[:, 0].mean().item())
        columns = round(shapes.shape[2] * real[0].mean().item())
        scores, labels = classes.softmax(-1)[:, :-1].max(-1)  # The last class is "no object".
        for score, label, shape in zip(scores.tolist(), labels.tolist(), shapes, strict=True):
            mask = shape[: max(rows, 1), : max(columns, 1)].sigmoid()
            if label in self._categories and len(inside := mask[mask > 0.5]):
                confidence = score * inside.mean().item()  # As in Mask2Former.
                if confidence >= min_confidence:
                    yield Find(*self._categories[label], confidence, None, mask)
