"""Detection beside the stock transformers pipeline, on the CPU: `python -m benchmarks.detect`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from aspectkg.formats import coco
from aspectkg.settings import Settings
from aspectkg_embedding.objects.service import DetectorService
from aspectkg_embedding.service import EmbeddingService
from benchmarks.data import CACHE, DATA
from benchmarks.timing import best_seconds

FOLDER = DATA / "coco"


def file_of(picture: coco.Picture) -> Path:
    return FOLDER / "images" / picture.file_name


class Stock:
    """One picture at a time, as the library's pipeline does, so that none is padded."""

    def __init__(self, name: str) -> None:
        self._processor = AutoImageProcessor.from_pretrained(name)
        self._model = AutoModelForObjectDetection.from_pretrained(name).eval()

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[coco.Picture]) -> list[dict[str, Any]]:
        results = []
        for picture in pictures:
            image = Image.open(file_of(picture)).convert("RGB")
            outputs = self._model(**self._processor(image, return_tensors="pt"))
            (found,) = self._processor.post_process_object_detection(
                outputs, threshold=0, target_sizes=[image.size[::-1]]
            )
            columns = (found[column].tolist() for column in ("labels", "scores", "boxes"))
            for label, score, (left, top, right, bottom) in zip(*columns, strict=True):
                box = [left, top, right - left, bottom - top]
                results.append(
                    {"image_id": picture.id, "category_id": label, "score": score, "bbox": box}
                )
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timed", type=int, default=12, help="how many pictures to time")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", choices=["speed", "accuracy"])
    arguments = parser.parse_args()
    settings = Settings(device="cpu")
    pictures = sorted(coco.read(FOLDER / "instances.json").pictures, key=lambda p: p.id)
    stock = Stock(settings.detection_model)
    service = DetectorService(EmbeddingService(settings), settings)

    def ours(some: Sequence[coco.Picture]) -> list[Any]:
        return service.detect([file_of(picture).read_bytes() for picture in some], 0)

    if arguments.only != "accuracy":
        timed = pictures[1::2][: arguments.timed]
        stock(pictures[:1])
        ours(pictures[:2])
        theirs, own = best_seconds(arguments.repeats, lambda: stock(timed), lambda: ours(timed))
        print(
            f"images/s: stock {len(timed) / theirs:.2f}, ours {len(timed) / own:.2f},"
            f" ratio {theirs / own:.2f} (target 1.8)",
            flush=True,
        )
    if arguments.only != "speed":
        cached = CACHE / f"stock-{settings.detection_model.replace('/', '-')}.json"
        if not cached.is_file():
            CACHE.mkdir(parents=True, exist_ok=True)
            cached.write_text(json.dumps(stock(pictures)))
        by_id = {picture.id: picture.annotations for picture in coco.read(cached).pictures}
        sides = (
            [[each.detection for each in by_id[picture.id]] for picture in pictures],
            [found.detections for found in ours(pictures)],
        )
        parts = {"tuning half": slice(0, None, 2), "other half": slice(1, None, 2)}
        for name, part in (parts | {"all": slice(None)}).items():
            theirs, own = (coco.score(pictures[part], side[part]).ap for side in sides)
            print(f"box AP, {name}: stock {theirs:.4f}, ours {own:.4f} (target: within 0.01)")


if __name__ == "__main__":
    main()
