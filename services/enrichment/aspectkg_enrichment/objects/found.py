"""What detecting, importing and scoring share."""

from collections.abc import Iterable

from aspectkg.formats.coco import Annotation
from aspectkg.jobs import JobItem
from aspectkg.names import digest, fold
from aspectkg.objects import Instance

IMAGES_PER_STEP = 8


def problem(item: str, message: str, kind: str = "image") -> JobItem:
    return JobItem(kind=kind, item=item[:500], status="problem", reason="broken", message=message)


def instances_of(image_id: str, annotations: Iterable[Annotation]) -> list[Instance]:
    """The same finding gets the same id in every graph."""
    return [
        Instance(
            id=image_id[:16] + digest(image_id, str(number), each.detection.model_dump_json()),
            image_id=image_id,
            category=fold(each.detection.category),
            confidence=each.detection.confidence,
            box=each.detection.box,
            mask=each.detection.mask,
            crowd=each.crowd,
        )
        for number, each in enumerate(annotations)
    ]
