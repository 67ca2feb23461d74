"""A graph's instances as a COCO annotation file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from aspectkg.categories import coco_categories
from aspectkg.detecting import Detection
from aspectkg.formats import coco
from aspectkg.objects import ImageObjects, Objects

_FIRST_OWN_CATEGORY = 1001


def _examined(graph: Objects) -> Iterator[ImageObjects]:
    after: str | None = ""
    while after is not None:
        page = graph.all_instances(after=after)
        yield from page.images
        after = page.next_after


def write_instances(graph: Objects, path: Path) -> tuple[int, int]:
    """Returns the numbers of images and of instances."""
    numbers = {name: known.coco_id for name, known in coco_categories().items()}
    images: dict[int, dict[str, Any]] = {}
    names: set[str] = set()
    written = 0
    with path.open("wb") as file:
        file.write(b'{"annotations": [')
        for image in _examined(graph):
            name = image.file_name
            if not name or name in names:
                name = image.image_id + Path(name).suffix
            names.add(name)
            number = coco.id_of(name)
            if isinstance(number, str) or number in images:
                number = int(image.image_id[:13], 16)  # JavaScript holds 52 bits exactly.
            images[number] = {"id": number, "file_name": name, "sha256": image.image_id}
            images[number] |= {"width": image.width, "height": image.height}
            for instance in image.instances:
                own = _FIRST_OWN_CATEGORY + len(numbers) - len(coco_categories())
                category = numbers.setdefault(instance.category, own)
                detection = Detection(**dict(instance), category_id=category)
                written += 1
                entry = {"id": written} | coco.result(number, name, detection)
                entry |= {"area": coco.area_of(detection), "iscrowd": int(instance.crowd)}
                file.write((b",\n" if written > 1 else b"\n") + orjson.dumps(entry))
        categories = [{"id": number, "name": name} for name, number in numbers.items()]
        rest = {"info": {}, "images": list(images.values()), "categories": categories}
        file.write(b"\n]," + orjson.dumps(rest)[1:] + b"\n")
    return len(images), written
