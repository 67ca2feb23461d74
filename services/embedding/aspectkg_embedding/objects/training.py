"""Fine-tunes a Mask R-CNN on COCO-format data, and compares it with the model in use."""

import math
import os
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from pycocotools import mask as runs
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from aspectkg import pictures
from aspectkg.detecting import Detected, Detection
from aspectkg.errors import AspectKGError, InvalidInputError, ModelError
from aspectkg.formats import coco, masks
from aspectkg.formats.coco_files import ByName, split_sources
from aspectkg.jobs import FineTuning, JobCounts, JobItem, JobRequest, Report, Row, Table
from aspectkg.names import image_id
from aspectkg.settings import Settings
from aspectkg_embedding import hardware
from aspectkg_embedding.objects import mask_rcnn
from aspectkg_embedding.objects.finding import Finder, detect_one, open_picture

_LEAST_PICTURES = 5
_HELD_BACK_SHARE = 0.2
_MOST_HELD_BACK = 500
_BATCH = 2
_WEIGHT_DECAY = 0.05
_WARM_UP_SHARE = 0.1
_LOSS_ROWS = 10

Record = Callable[[Sequence[JobItem], JobCounts | None], None]
"""Raises when the job should not go on."""


class Example(NamedTuple):
    file: Path
    picture: coco.Picture
    content: str


class Training:
    def __init__(self, request: JobRequest, settings: Settings, record: Record) -> None:
        self._options = request.fine_tuning or FineTuning()
        self._settings = settings
        self._record = record
        self._device = hardware.choose(settings).device
        files, places = split_sources(request.sources)
        folders = [path for path in places if path.is_dir()]
        self._named: ByName[Path] = ByName(pictures.picture_files(places))
        if len(files) != 1:
            raise InvalidInputError("Give one COCO annotation file, and its pictures' folders.")
        dataset = coco.read(files[0])
        for problem in dataset.problems:
            self._problem("annotation", files[0].name, problem)
        examples = self._examples(dataset, [*folders, files[0].parent / "images", files[0].parent])
        self._split(list(islice(examples, request.limit)))

    def _problem(self, kind: str, item: str, message: str) -> None:
        problem = JobItem(kind=kind, item=item, status="problem", reason="invalid", message=message)
        self._record([problem], None)

    def _examples(self, dataset: coco.Dataset, folders: Sequence[Path]) -> Iterator[Example]:
        for picture in dataset.pictures:
            try:
                yield self._example(picture, folders)
            except InvalidInputError as error:
                self._problem("image", picture.name, str(error))
            else:
                self._record((), JobCounts(examples=1))

    def _example(self, picture: coco.Picture, folders: Sequence[Path]) -> Example:
        name = Path(picture.file_name)
        if name.is_absolute() or ".." in name.parts:
            name = Path(name.name)  # A file may not point outside the folders that came with it.
        places = (folder / name for folder in folders)
        if not (file := next(filter(os.path.isfile, places), None) or self._named.find(picture)):
            raise InvalidInputError("It is not beside the annotations, or in a folder given.")
        data = pictures.read_picture(file, self._settings.max_image_bytes)
        _, info = pictures.decode(data, self._settings, min_side=1)
        size = info.width, info.height
        picture.require_size(*size)
        drawn = [annotation.on(*size) for annotation in picture.annotations]
        sized = coco.Picture(picture.id, picture.file_name, *size, drawn)
        return Example(file, sized, image_id(data))

    def _split(self, examples: list[Example]) -> None:
        """By content, so that a picture and its copy are never on both sides."""
        contents = sorted({example.content for example in examples if _objects(example)})
        if len(contents) < _LEAST_PICTURES:
            raise InvalidInputError(
                f"Training needs {_LEAST_PICTURES} different readable pictures with objects, and"
                f" found {len(contents)}. Put them beside the annotations or in `images/` there,"
                " or name their folder too."
            )
        held = set(contents[: min(round(len(contents) * _HELD_BACK_SHARE), _MOST_HELD_BACK)])
        self._held = [example for example in examples if example.content in held]
        self._taught = [example for example in examples if example.content not in held]
        objects = [each for example in self._taught for each in _objects(example)]
        self._design = mask_rcnn.Design(
            options=self._options,
            categories=_numbered(objects),
            has_masks=any(each.mask for each in objects),
        )
        self._labels = {name: n for n, name in enumerate(self._design.categories.values(), 1)}

    def run(self, rival: Finder) -> tuple[bytes, Report]:
        """The new model's file. The report says whether it won."""
        before = self._score("in use", rival)
        torch.manual_seed(0)
        try:
            model = mask_rcnn.build(self._design, self._options.pretrained).to(self._device)
        except OSError as error:
            raise ModelError(f"The backbone's weights can't be fetched. {error!s:.500}") from error
        losses = self._fit(model)
        after = self._score("trained", mask_rcnn.Trained(model, self._design))
        spans = np.array_split(np.arange(len(losses)), min(_LOSS_ROWS, len(losses)))
        curve: list[Row] = [
            {"to step": int(span[-1]) + 1, "loss": float(np.take(losses, span).mean())}
            for span in spans
        ]
        report = Report(
            tables=[
                Table(title="Training loss", rows=curve),
                Table(title=f"On {len(self._held):,} held-back pictures", rows=[before, after]),
            ],
            notes=[f"Trained on {len(self._taught):,} pictures of {len(self._labels)} categories."],
            adopted=float(after["box AP"]) > float(before["box AP"]),
        )
        return mask_rcnn.to_bytes(model, self._design), report

    def _fit(self, model: Any) -> list[float]:
        options, chance = self._options, random.Random(0)
        steps = options.steps or math.ceil(options.epochs * len(self._taught) / _BATCH)
        learned = [weight for weight in model.parameters() if weight.requires_grad]
        optimiser = torch.optim.AdamW(
            learned, options.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
        )
        warm_up = math.ceil(steps * _WARM_UP_SHARE)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda n: min((n + 1) / warm_up, (1 + math.cos(math.pi * n / steps)) / 2)
        )
        shuffled = (e for _ in count() for e in chance.sample(self._taught, len(self._taught)))
        losses = []
        model.train()
        for step in range(1, steps + 1):
            self._record((), None)
            batch = [self._tensors(e, chance.random() < 0.5) for e in islice(shuffled, _BATCH)]
            with hardware.working():
                loss: Any = sum(model(*map(list, zip(*batch, strict=True))).values())
                if not loss.isfinite():
                    raise AspectKGError(f"Training diverged at step {step}. Lower --learning-rate.")
                optimiser.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(learned, 10)
                optimiser.step()
            schedule.step()
            losses.append(loss.item())
        return losses

    def _tensors(self, example: Example, mirrored: bool) -> tuple[Tensor, dict[str, Tensor]]:
        image, info = open_picture(example.file.read_bytes(), self._settings)
        # Shrunk first, so that a huge picture's masks are never all held at full size.
        image.thumbnail((2 * self._options.image_size,) * 2)
        objects = _objects(example)
        boxes = torch.tensor([list(dict(each.box).values()) for each in objects]).view(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes *= torch.tensor([image.width / info.width, image.height / info.height] * 2)
        shapes = torch.zeros(len(objects), image.height, image.width, dtype=torch.uint8)
        for shape, each, box in zip(shapes, objects, boxes.clamp(min=0).int(), strict=True):
            if each.mask:
                full = Image.fromarray(runs.decode(masks.as_coco(each.mask)))
                shape[:] = torch.tensor(np.array(full.resize(image.size, Image.Resampling.NEAREST)))
            else:
                shape[box[1] : box[3], box[0] : box[2]] = 1
        pixels = to_tensor(image)
        if mirrored:
            pixels, shapes = pixels.flip(-1), shapes.flip(-1)
            boxes[:, [0, 2]] = image.width - boxes[:, [2, 0]]
        labels = torch.tensor([self._labels[each.category] for each in objects], dtype=torch.long)
        target = {"boxes": boxes, "labels": labels, "masks": shapes}
        return pixels.to(self._device), {k: v.to(self._device) for k, v in target.items()}

    def _score(self, name: str, finder: Finder) -> Row:
        found = []
        for example in self._held:
            self._record((), None)
            data = example.file.read_bytes()
            outcome = detect_one(finder, data, coco.CONFIDENCE_FOR_AP, self._settings)
            found.append(outcome.detections if isinstance(outcome, Detected) else [])
        truth = [example.picture for example in self._held]
        boxes = coco.score(truth, found)
        row: Row = {"model": name, "box AP": boxes.ap, "box AP50": boxes.ap50, "mask AP": ""}
        drawn = any(each.mask for example in self._held for each in _objects(example))
        if drawn and any(each.mask for detections in found for each in detections):
            row["mask AP"] = coco.score(truth, found, by_mask=True).ap
        return row


def _objects(example: Example) -> list[Detection]:
    """Those that a model can learn from: no crowd, and nothing thinner than a pixel."""
    single = (each.detection for each in example.picture.annotations if not each.crowd)
    return [each for each in single if min(each.box.width, each.box.height) >= 1]


def _numbered(objects: Sequence[Detection]) -> dict[int, str]:
    """The data's own ids, unless it gives one to several categories."""
    ids = {each.category: each.category_id for each in objects}
    if len(set(ids.values())) < len(ids):
        return dict(enumerate(sorted(ids), 1))
    return dict(sorted((number, name) for name, number in ids.items()))
