"""COCO's annotation files and results lists: reading, writing and scoring."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

import numpy as np
import orjson
from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, StringConstraints, ValidationError
from pydantic_core import from_json

from aspectkg.categories import coco_categories
from aspectkg.detecting import Box, Detection
from aspectkg.errors import InvalidInputError, TooLargeError, needs_extra
from aspectkg.formats import masks
from aspectkg.names import fold
from aspectkg.settings import MIB

M = TypeVar("M", bound=BaseModel)

MOST_BYTES = 512 * MIB
"""Of a file, and of its masks once they are drawn."""
CONFIDENCE_FOR_AP = 0.01

_Number = Annotated[int, Field(ge=0, lt=2**31)]
_Pixels = Annotated[float, Field(ge=-1e6, le=1e6)]
# PostgreSQL stores no NUL, and a name of only underscores folds to nothing.
_Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=200, pattern=r"^[^\x00]*[^\s_\x00][^\x00]*$"
    ),
]
_FileName = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[int]


class _Entry(BaseModel):
    image_id: int | str | None = None
    file_name: _FileName = ""
    category_id: _Number | None = None
    category: _Name | None = Field(None, validation_alias=AliasChoices("category", "category_name"))
    score: float = Field(1, ge=0, le=1)
    bbox: list[_Pixels] | None = None
    segmentation: _Runs | list[list[_Pixels]] | None = None
    iscrowd: bool = False
    area: FiniteFloat | None = None


class _Image(BaseModel):
    id: int | str
    file_name: _FileName = ""
    width: _Number = 0
    height: _Number = 0
    sha256: str = ""


class _Category(BaseModel):
    id: _Number
    name: _Name


@dataclass(frozen=True)
class Annotation:
    detection: Detection
    """Its confidence is 1 where the file gives none."""
    crowd: bool = False
    area: float | None = None
    polygons: Sequence[Sequence[float]] = ()
    """Not drawn yet, since the file does not give the picture's size."""

    def on(self, width: int, height: int) -> "Annotation":
        """With its mask, for a picture of this size. Refuses a mask of another size."""
        mask = self.detection.mask
        if mask and (mask.width, mask.height) != (width, height):
            raise InvalidInputError(
                f"Its mask is {mask.width} x {mask.height}, and the picture {width} x {height}."
            )
        if not self.polygons:
            return self
        drawn = {"mask": masks.from_polygons(self.polygons, width, height)}
        return replace(self, detection=self.detection.model_copy(update=drawn), polygons=())


@dataclass
class Picture:
    id: int | str
    file_name: str = ""
    width: int = 0
    """0 where the file does not say."""
    height: int = 0
    annotations: list[Annotation] = field(default_factory=list)
    sha256: str = ""
    """In an export: the image's id in the graph."""
    left_out: int = 0
    """How many of its entries can't be used."""

    @property
    def name(self) -> str:
        return self.file_name or str(self.id)

    def require_size(self, width: int, height: int) -> None:
        """Annotations of a resized or turned copy would all be in the wrong place."""
        if self.width and self.height and (self.width, self.height) != (width, height):
            raise InvalidInputError(
                f"Upright it is {width} x {height}, and the annotations say"
                f" {self.width} x {self.height}."
            )


@dataclass
class Dataset:
    pictures: list[Picture]
    categories: dict[int, str]
    problems: list[str]
    """One for each entry that was left out."""


def id_of(file_name: str) -> int | str:
    """A numeric stem, as COCO's own files have, or else the name."""
    stem = PurePosixPath(file_name).stem
    return int(stem) if stem.isascii() and stem.isdecimal() and len(stem) < 19 else file_name


def read_lists(path: Path) -> dict[str, list[object]]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise TooLargeError(f"{path.name} has more than {MOST_BYTES:,} bytes. Split it.")
        # It takes the NaN that Python writes, which then spoils one entry and not the file.
        data = from_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise InvalidInputError(f"{path.name} can't be read: {error.strerror}.") from None
    except ValueError as error:
        raise InvalidInputError(f"{path.name} is not JSON: {error}.") from None
    parts = data if isinstance(data, dict) else {"annotations": data}
    if not isinstance(parts.get("annotations"), list):
        raise InvalidInputError(
            f"{path.name} is neither a list of COCO results nor a file with `annotations`."
        )
    return {name: part for name, part in parts.items() if isinstance(part, list)}


def _valid(
    shape: type[M], items: Iterable[object], noun: str, problems: list[str]
) -> Iterable[tuple[str, M]]:
    for number, item in enumerate(items, 1):
        place = f"{noun} {number}"
        try:
            yield place, shape.model_validate(item)
        except ValidationError as error:
            problems.append(str(InvalidInputError.of_fields(error.errors(), place)))


def _annotation(entry: _Entry, categories: Mapping[int, str]) -> Annotation:
    number, shape = entry.category_id, entry.segmentation
    name = entry.category or (None if number is None else categories.get(number))
    if not name:
        raise InvalidInputError(f"The category {number} has no name.")
    mask = masks.from_runs(shape.counts, *shape.size[::-1]) if isinstance(shape, _Runs) else None
    polygons = shape if isinstance(shape, list) else []
    if entry.bbox:
        if len(entry.bbox) != len(Box.model_fields):
            raise InvalidInputError("Its `bbox` must be x, y, width and height.")
        box = Box(**dict(zip(Box.model_fields, entry.bbox, strict=True)))
    elif mask:
        box = masks.bounds(mask)
    elif corners := [xy for p in polygons for xy in zip(p[::2], p[1::2], strict=False)]:
        (x, y), (width, height) = np.min(corners, axis=0), np.ptp(corners, axis=0)
        box = Box(x=x, y=y, width=width, height=height)
    else:
        raise InvalidInputError("It has neither a `bbox` nor a `segmentation`.")
    if min(box.width, box.height) < 0:
        raise InvalidInputError("Its `bbox` has a negative width or height.")
    detection = Detection(
        category=name, category_id=number or 0, confidence=entry.score, box=box, mask=mask
    )
    return Annotation(detection, entry.iscrowd, entry.area, polygons)


def _categories(items: Iterable[object], problems: list[str]) -> dict[int, str]:
    names: dict[int, str] = {}
    disputed = set()
    for place, each in _valid(_Category, items, "Category", problems):
        if names.setdefault(each.id, each.name) != each.name:
            problems.append(f"{place}: Its id is also that of {names[each.id]!r}.")
            disputed.add(each.id)
    return {number: name for number, name in names.items() if number not in disputed}


class _Pictures:
    """Those that a file lists or, if it lists none, those that its entries name."""

    def __init__(self, images: Sequence[object], problems: list[str]) -> None:
        self._is_listed = bool(images)
        self._by_id: dict[str, Picture] = {}
        self._by_name: defaultdict[str, list[Picture]] = defaultdict(list)
        self._unlisted: dict[tuple[str, str], Picture] = {}
        for place, image in _valid(_Image, images, "Image", problems):
            picture = Picture(**image.model_dump())
            if self._by_id.setdefault(str(image.id), picture) is picture:
                self._by_name[picture.name].append(picture)
            else:
                problems.append(f"{place}: Its id is repeated.")

    def all(self) -> list[Picture]:
        return [*self._by_id.values(), *self._unlisted.values()]

    def of(self, entry: _Entry) -> Picture:
        name = entry.file_name
        if entry.image_id is None and not name:
            raise InvalidInputError("It has neither an `image_id` nor a `file_name`.")
        number = id_of(name) if entry.image_id is None else entry.image_id
        if not self._is_listed:
            return self._unlisted.setdefault((str(number), name), Picture(number, name))
        numbered, named = self._by_id.get(str(number)), self._by_name.get(name or str(number))
        # An id that is only made from the name counts for less than the name.
        if numbered and (entry.image_id is not None or not named):
            return numbered
        if not named:
            raise InvalidInputError(f"The file lists no image {(name or str(number))[:200]!r}.")
        if len(named) > 1:
            raise InvalidInputError("Several images have its `file_name`. Give its `image_id`.")
        return named[0]


def read(path: Path, beside: Dataset | None = None) -> Dataset:
    """Annotations or results. Unnamed categories are those of `beside`, or else COCO's."""
    parts = read_lists(path)
    problems: list[str] = []
    categories = _categories(parts.get("categories", ()), problems)
    if not parts.get("categories"):
        usual = {known.coco_id: known.name for known in coco_categories().values()}
        categories = beside.categories if beside else usual
    pictures = _Pictures(parts.get("images", ()), problems)
    drawn = 0
    for place, entry in _valid(_Entry, parts["annotations"], "Entry", problems):
        try:
            picture = pictures.of(entry)
            picture.left_out += 1
            annotation = _annotation(entry, categories)
            if picture.width and picture.height:
                annotation = annotation.on(picture.width, picture.height)
        except InvalidInputError as error:
            problems.append(f"{place}: {error}")
            continue
        picture.left_out -= 1
        picture.annotations.append(annotation)
        drawn += len(mask.counts) if (mask := annotation.detection.mask) else 0
        if drawn > MOST_BYTES:
            raise TooLargeError(f"The masks of {path.name} take over {MOST_BYTES:,} bytes.")
    return Dataset(pictures.all(), dict(categories), problems)


def result(image_id: int | str, file_name: str, detection: Detection) -> dict[str, Any]:
    """One entry of a results list."""
    return {
        "image_id": image_id,
        "file_name": file_name,
        "category_id": detection.category_id,
        "category": detection.category,
        "bbox": list(detection.box.model_dump().values()),
        "score": detection.confidence,
    } | ({"segmentation": masks.as_coco(detection.mask)} if detection.mask else {})


def area_of(detection: Detection) -> float:
    box = detection.box
    return masks.area(detection.mask) if detection.mask else box.width * box.height


def write_results(path: Path, found: Iterable[tuple[str, Sequence[Detection]]]) -> int:
    """Takes the detections of each file name. Returns how many it wrote."""
    written, owners = 0, dict[int | str, str]()
    with path.open("wb") as file:
        file.write(b"[")
        for name, detections in found:
            own = id_of(name) if owners.setdefault(id_of(name), name) == name else name
            for detection in detections:
                entry = orjson.dumps(result(own, name, detection))
                file.write((b",\n" if written else b"\n") + entry)
                written += 1
        file.write(b"\n]\n")
    return written


class Scores(BaseModel):
    ap: float
    """COCO's: the mean over categories, and over IoU from 0.5 to 0.95."""
    ap50: float
    ap75: float
    precision: float
    """At IoU 0.5, of the detections with at least the given confidence."""
    recall: float


def score(
    truth: Sequence[Picture],
    found: Sequence[Sequence[Detection]],
    *,
    by_mask: bool = False,
    confidence: float = 0.5,
) -> Scores:
    """`found` has the detections of each picture. Categories are matched by name.

    With `by_mask`, whatever has no mask is left out on both sides.
    """
    with needs_extra():
        from pycocotools import coco, cocoeval

    # They print their progress, and redirecting standard output would take it from every thread.
    for module in (coco, cocoeval):
        vars(module)["print"] = lambda *_: None
    numbers: dict[str, int] = {}

    def indexed(pictures: Iterable[Iterable[Annotation]]) -> Any:
        entries: list[dict[str, Any]] = []
        for image, annotations in enumerate(pictures):
            for each in annotations:
                if each.detection.mask or not by_mask:
                    entries.append(result(image, "", each.detection))
                    entries[-1] |= {
                        "id": len(entries),
                        "category_id": numbers.setdefault(
                            fold(each.detection.category), len(numbers)
                        ),
                        "iscrowd": int(each.crowd),
                        "area": 0,  # It only sorts objects by size.
                    }
        index: Any = coco.COCO()
        index.dataset = {
            "images": [
                {"id": n, "width": p.width, "height": p.height} for n, p in enumerate(truth)
            ],
            "categories": [{"id": number} for number in numbers.values()],
            "annotations": entries,
        }
        index.createIndex()
        return index

    wanted = indexed(picture.annotations for picture in truth)
    if all(entry["iscrowd"] for entry in wanted.anns.values()):
        raise InvalidInputError(f"The data set has no {'mask' if by_mask else 'object'} to find.")
    given = indexed(map(Annotation, detections) for detections in found)
    run: Any = cocoeval.COCOeval(wanted, given, "segm" if by_mask else "bbox")
    # Only the figures for objects of every size are reported.
    run.params.areaRng, run.params.maxDets = run.params.areaRng[:1], [100]
    run.params.catIds = list(numbers.values())
    run.evaluate()
    run.accumulate()
    curves = run.eval["precision"]
    right = claimed = present = 0
    for image in filter(None, run.evalImgs):
        counted = (np.array(image["dtScores"]) >= confidence) & ~image["dtIgnore"][0].astype(bool)
        right += int((image["dtMatches"][0][counted] > 0).sum())
        claimed += int(counted.sum())
        present += int((image["gtIgnore"] == 0).sum())
    ap, ap50, ap75 = (part[part > -1].mean() for part in (curves, curves[0], curves[5]))
    precision = right / claimed if claimed else 0
    return Scores(ap=ap, ap50=ap50, ap75=ap75, precision=precision, recall=right / present)
