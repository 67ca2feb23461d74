"""The use cases of the retrieval model: ordering an entity's images, and assigning new ones."""

from collections.abc import Sequence

from aspectkg.curating import Assignment, Subject
from aspectkg.domain import Image
from aspectkg.errors import ErrorInfo
from aspectkg.interfaces import Services
from aspectkg.linking import Failure
from aspectkg.vectors import ImageVectors


def ranked(
    services: Services, entity_id: str, images: list[Image], text: str | None
) -> list[Image]:
    if text is not None and images:
        scores = {hit.id: hit.score for hit in services.retriever.rank_images(entity_id, text)}
        for image in images:
            image.score = scores.get(image.id, 0)
    return sorted(images, key=lambda image: -image.score)


def without_twins(images: Sequence[Image]) -> list[Image]:
    """The first of each group of near duplicates stands for the others."""
    firsts: dict[str, Image] = {}
    for image in images:
        first = firsts.setdefault(max(link.twin for link in image.links) or image.id, image)
        if first is not image:
            first.duplicates.append(image.id)
    return list(firsts.values())


def assign(
    services: Services, subject: Subject, embedded: ImageVectors, limit: int, best_guess: bool
) -> list[Assignment | Failure]:
    vectors = embedded.vectors
    found = iter(
        services.retriever.assign(subject, vectors, limit, best_guess) if len(vectors) else ()
    )
    return [
        Failure(error=o) if isinstance(o, ErrorInfo) else next(found) for o in embedded.outcomes
    ]
