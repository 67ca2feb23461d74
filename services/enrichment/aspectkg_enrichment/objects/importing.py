"""Matching the pictures of COCO files to the graph's images."""

from collections import defaultdict
from pathlib import Path

from aspectkg.batching import batches
from aspectkg.errors import InvalidInputError
from aspectkg.formats import coco
from aspectkg.formats.coco_files import ByName, split_sources
from aspectkg.jobs import JobItem, JobRequest
from aspectkg.names import image_id
from aspectkg.objects import IMPORTED, ImageObjects, InstanceStore
from aspectkg.pictures import picture_files, read_picture
from aspectkg.settings import Settings
from aspectkg_enrichment.objects.found import instances_of, problem

MOST_INSTANCES_PER_IMAGE = 10_000
_ABSENT = "The graph has no such image."
_RIVALLED = "Another picture in the file matches the same image, and has other objects."


def match(
    request: JobRequest, store: InstanceStore, settings: Settings
) -> tuple[list[ImageObjects], list[JobItem]]:
    files, folders = split_sources(request.sources)
    in_folders: ByName[Path] = ByName(picture_files(folders))
    in_graph = ByName((name.file, name.image_id) for name in store.image_names())
    problems: list[JobItem] = []
    matched: defaultdict[str, list[coco.Picture]] = defaultdict(list)

    def identify(picture: coco.Picture) -> tuple[str, int]:
        """The image, and how closely the names agree."""
        path, rank = in_folders.closest(picture)
        if path:
            return image_id(read_picture(path, settings.max_image_bytes)), rank
        image, rank = (picture.sha256, 0) if picture.sha256 else in_graph.closest(picture)
        if image:
            return image, rank
        raise InvalidInputError(f"{_ABSENT} With the folder of pictures, their bytes are matched.")

    for file in files:
        try:
            dataset = coco.read(file)
        except InvalidInputError as error:
            problems.append(problem(file.name, str(error), "source"))
            continue
        problems += [problem(file.name, text, "instance") for text in dataset.problems]
        claims: defaultdict[str, list[tuple[coco.Picture, int]]] = defaultdict(list)
        for picture in dataset.pictures:
            try:
                claimed, rank = identify(picture)
                claims[claimed].append((picture, rank))
            except InvalidInputError as error:
                problems.append(problem(picture.name, str(error)))
        for claimed, rivals in claims.items():
            for picture in _meant(rivals, problems):
                if all(picture.annotations != other.annotations for other in matched[claimed]):
                    matched[claimed].append(picture)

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


def _meant(rivals: list[tuple[coco.Picture, int]], problems: list[JobItem]) -> list[coco.Picture]:
    """Of one file's pictures that match one image: copies of it, or namesakes in other folders."""
    named = [(picture, rank) for picture, rank in rivals if picture.file_name]
    best = max((rank for _, rank in named), default=0)
    closest = [picture for picture, rank in named if rank == best]
    if any(picture.annotations != closest[0].annotations for picture in closest):
        closest = []
    elif closest:
        named = [(p, rank) for p, rank in named if p.annotations != closest[0].annotations]
    problems += [problem(picture.name, _RIVALLED) for picture, _ in named]
    return closest[:1] + [picture for picture, _ in rivals if not picture.file_name]


def _filled(
    image: ImageObjects, pictures: list[coco.Picture], least: float, problems: list[JobItem]
) -> ImageObjects:
    size = (image.width, image.height)
    for picture in pictures:
        picture.require_size(*size)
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
