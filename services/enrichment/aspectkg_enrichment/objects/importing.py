"""Matching the pictures of COCO files to the graph's images."""

from collections import defaultdict
from pathlib import Path

from aspectkg import coco
from aspectkg.batching import batches
from aspectkg.errors import InvalidInputError
from aspectkg.jobs import JobItem, JobRequest
from aspectkg.names import image_id
from aspectkg.objects import IMPORTED, ImageObjects, InstanceStore
from aspectkg.pictures import picture_files, read_picture
from aspectkg.settings import Settings
from aspectkg_enrichment.objects.found import ByName, instances_of, problem, split_sources

MOST_INSTANCES_PER_IMAGE = 10_000
_ABSENT = "The graph has no such image."


def match(
    request: JobRequest, store: InstanceStore, settings: Settings
) -> tuple[list[ImageObjects], list[JobItem]]:
    files, folders = split_sources(request.sources)
    in_folders: ByName[Path] = ByName(picture_files(folders))
    in_graph = ByName((name.file, name.image_id) for name in store.image_names())
    problems: list[JobItem] = []
    matched: defaultdict[str, list[coco.Picture]] = defaultdict(list)

    def identify(picture: coco.Picture) -> str:
        if path := in_folders.find(picture):
            return image_id(read_picture(path, settings.max_image_bytes))
        if image := picture.sha256 or in_graph.find(picture):
            return image
        raise InvalidInputError(f"{_ABSENT} With the folder of pictures, their bytes are matched.")

    for file in files:
        try:
            dataset = coco.read(file)
        except InvalidInputError as error:
            problems.append(problem(file.name, str(error), "source"))
            continue
        problems += [problem(file.name, text, "instance") for text in dataset.problems]
        for picture in dataset.pictures:
            try:
                matched[identify(picture)].append(picture)
            except InvalidInputError as error:
                problems.append(problem(picture.name, str(error)))

    found = []
    for some in batches(list(matched), 100):
        for image in store.objects_of(some):
            pictures = matched.pop(image.image_id)
            try:
                found.append(_filled(image, pictures, request.min_confidence or 0, problems))
            except InvalidInputError as error:
                problems.append(problem(pictures[0].name, str(error)))
    problems += [problem(pictures[0].name, _ABSENT) for pictures in matched.values()]
    return found, problems


def _filled(
    image: ImageObjects, pictures: list[coco.Picture], least: float, problems: list[JobItem]
) -> ImageObjects:
    size = (image.width, image.height)
    for picture in pictures:
        if picture.width and picture.height and (picture.width, picture.height) != size:
            raise InvalidInputError(
                f"The file says {picture.width} x {picture.height}, and the graph's image is "
                f"{image.width} x {image.height}."
            )
    given = [a for p in pictures for a in p.annotations if a.detection.confidence >= least]
    if len(given) > MOST_INSTANCES_PER_IMAGE:
        raise InvalidInputError(f"An image has at most {MOST_INSTANCES_PER_IMAGE:,} instances.")
    kept = []
    for annotation in given:
        try:
            kept.append(annotation.on(*size))
        except InvalidInputError as error:
            problems.append(problem(pictures[0].name, str(error), "instance"))
    if (given and not kept) or any(p.left_out and not p.annotations for p in pictures):
        raise InvalidInputError("None of its entries can be used, so it stays as it was.")
    changes = {"source": IMPORTED, "min_confidence": least, "file_name": pictures[0].file_name}
    return image.model_copy(update=changes | {"instances": instances_of(image.image_id, kept)})
