"""What detecting, importing and scoring share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import unquote

from aspectkg.coco import Annotation, Picture, id_of
from aspectkg.errors import InvalidInputError
from aspectkg.jobs import JobItem
from aspectkg.names import digest, fold
from aspectkg.objects import Instance
from aspectkg.pictures import is_picture

T = TypeVar("T", bound=Hashable)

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


def split_sources(sources: Iterable[str]) -> tuple[list[Path], list[Path]]:
    """The COCO files, and the pictures or their folders. A whole upload is one folder."""
    paths = list(map(Path, sources))
    pictures = [path for path in paths if path.is_dir() or is_picture(path)]
    files = [path for path in paths if not (path.is_dir() or is_picture(path))]
    if not files and len(files := [f for path in pictures for f in path.glob("*.json")]) != 1:
        raise InvalidInputError("Name a file in COCO's format.")
    return files, pictures


def _forms(name: str) -> Iterator[str]:
    """From the most exact to the least."""
    path = fold(unquote(name)).replace("\\", "/")
    yield f"exact {name}"
    yield f"path {path}"
    yield f"name {path.rpartition('/')[2]}"


class ByName(Generic[T]):
    """Finds what a COCO file means by a file name or, where it gives none, by a number."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._known: defaultdict[str, set[T]] = defaultdict(set)
        for name, thing in named:
            self.add(name, thing)

    def add(self, name: str, thing: T, number: int | str | None = None) -> None:
        number = id_of(name) if number is None else number
        for form in (*_forms(name), f"number {number}", f"stem {Path(name).stem}"):
            self._known[form].add(thing)

    def find(self, picture: Picture) -> T | None:
        forms = list(_forms(picture.name))
        if not picture.file_name:
            forms += [f"number {picture.id}", f"stem {picture.id}"]
        found = next(filter(None, map(self._known.get, forms)), set())
        if len(found) > 1:
            raise InvalidInputError(f"{len(found):,} different images have this name.")
        return next(iter(found), None)
