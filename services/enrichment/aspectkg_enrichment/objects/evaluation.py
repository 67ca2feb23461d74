"""COCO's scores for the detector, or for a results file."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aspectkg.batching import BYTES_PER_CALL, batches
from aspectkg.detecting import Detection, Detector
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.formats import coco
from aspectkg.formats.coco_files import ByName, split_sources
from aspectkg.jobs import JobItem, JobRequest, Report, Row, Table
from aspectkg.objects import CONFIDENT
from aspectkg.pictures import picture_files, read_picture
from aspectkg.settings import Settings
from aspectkg_enrichment.objects.found import IMAGES_PER_STEP, problem

Record = Callable[[Sequence[JobItem], int], None]
Found = dict[int, list[Detection]]
"""By the picture's place in the data set."""


def evaluate(request: JobRequest, detector: Detector, settings: Settings, record: Record) -> Report:
    """The first file has the truth, and each further one has results."""
    (file, *results), folders = split_sources(request.sources)
    truth = coco.read(file)
    record([problem(file.name, text, "instance") for text in truth.problems], 0)
    pictures = truth.pictures[: request.limit]
    if not any(picture.annotations for picture in pictures):
        raise InvalidInputError(f"{file.name} has no annotation to score against.")
    if results:
        runs = [(path.name, _listed(path, truth, len(pictures), record)) for path in results]
        record([], len(pictures))
    else:
        files: ByName[Path] = ByName(picture_files(folders))
        runs = [(detector.detector(), _detected(pictures, files, detector, settings, record))]
    rows: list[Row] = []
    for name, found in runs:
        scored, detections = [pictures[place] for place in found], list(found.values())
        has_masks = any(d.mask for each in detections for d in each) and any(
            a.detection.mask for picture in scored for a in picture.annotations
        )
        for kind in ("box", "mask") if has_masks else ("box",):
            scores = coco.score(scored, detections, by_mask=kind == "mask", confidence=CONFIDENT)
            rows.append({"model": name, "by": kind, "images": len(found), **scores.model_dump()})
    note = f"Precision and recall are at IoU 0.5, for a confidence of {CONFIDENT} or more."
    return Report(tables=[Table(title=f"Objects in {file.name}", rows=rows)], notes=[note])


def _listed(file: Path, truth: coco.Dataset, count: int, record: Record) -> Found:
    places: ByName[int] = ByName(())
    for number, picture in enumerate(truth.pictures):
        places.add(picture.name, number, picture.id)
    results = coco.read(file, beside=truth)
    problems = [problem(file.name, text, "instance") for text in results.problems]
    found: Found = {place: [] for place in range(count)}
    matched = 0
    for picture in results.pictures:
        try:
            if (place := places.find(picture)) is None:
                raise InvalidInputError("The data set has no such image.")
        except InvalidInputError as error:
            problems.append(problem(picture.name, str(error)))
            continue
        matched += 1
        own = truth.pictures[place]
        for each in picture.annotations if place in found else ():
            try:
                found[place].append(
                    (each.on(own.width, own.height) if own.width else each).detection
                )
            except InvalidInputError as error:
                problems.append(problem(picture.name, str(error), "instance"))
    record(problems, 0)
    if problems and not matched:
        raise InvalidInputError(f"No result in {file.name} can be scored. {problems[0].message}")
    return found


def _detected(
    pictures: Sequence[coco.Picture],
    files: ByName[Path],
    detector: Detector,
    settings: Settings,
    record: Record,
) -> Found:
    def read() -> Iterator[tuple[int, bytes]]:
        for place, picture in enumerate(pictures):
            try:
                if not (path := files.find(picture)):
                    raise InvalidInputError("Its file is missing.")
                yield place, read_picture(path, settings.max_image_bytes)
            except InvalidInputError as error:
                record([problem(picture.name, str(error))], 0)

    found: Found = {}
    for batch in batches(read(), IMAGES_PER_STEP, lambda file: len(file[1]), BYTES_PER_CALL):
        outcomes = detector.detect([data for _, data in batch], coco.CONFIDENCE_FOR_AP)
        for (place, _), outcome in zip(batch, outcomes, strict=True):
            try:
                if isinstance(outcome, ErrorInfo):
                    raise InvalidInputError(outcome.message)
                pictures[place].require_size(outcome.image.width, outcome.image.height)
            except InvalidInputError as error:
                record([problem(pictures[place].name, str(error))], 0)
            else:
                found[place] = outcome.detections
                record([], 1)
    if not found:
        raise InvalidInputError(
            "None of the data set's pictures was found with the size that it gives."
            " Name their folder."
        )
    return found
