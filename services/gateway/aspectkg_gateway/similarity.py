"""The use cases that compare images."""

from collections.abc import Callable, Sequence
from typing import get_args

from aspectkg.batching import IMAGES_PER_CALL
from aspectkg.domain import Image, next_offset
from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from aspectkg.interfaces import Services
from aspectkg.similarity import (
    SIMILAR_IMAGES,
    Comparison,
    Measure,
    PropertyCounts,
    SimilarImage,
    SimilarPage,
)
from aspectkg.vectors import IMAGES, ImageVectors, Vectors
from aspectkg_gateway import hits
from aspectkg_gateway.checks import require_page, require_range, require_unicode
from aspectkg_gateway.use_cases import UseCases

RERANKED = 100
"""The same for every page, so that pages neither repeat nor skip an image."""


class SimilarityUseCases(UseCases):
    def similarity(self, first: bytes, second: bytes, measure: Measure = "concepts") -> Comparison:
        return self._services.comparer.similarity(first, second, _known(measure))

    def signatures(self, images: Sequence[bytes], measure: Measure = "concepts") -> ImageVectors:
        if len(images) > IMAGES_PER_CALL:
            raise TooLargeError(f"One call takes at most {IMAGES_PER_CALL} images.")
        return self._services.comparer.signatures(images, _known(measure))

    def similar(
        self, image_id: str, *, limit: int = SIMILAR_IMAGES, offset: int = 0
    ) -> SimilarPage:
        require_page(limit, offset)
        require_range("offset plus limit", offset + limit, 1, RERANKED)
        own, space = self.image(image_id).id, self._services.space(IMAGES)
        if (vector := self._services.vectors.get(space, [own]).get(own)) is None:
            raise NotFoundError("The image has no vector. Run `aspectkg check --repair`.")
        near = [
            i for i in hits.nearest(self._services, space, vector, [], RERANKED + 1) if i.id != own
        ]
        ranked = _by_concepts(self._services, vector, near[:RERANKED])
        page = ranked[offset : offset + limit]
        found = self._services.comparer.compare_stored(vector, [image.id for image in page], True)
        images = [
            SimilarImage(**dict(image), concepts=found[image.id].concepts)
            for image in page
            if image.id in found
        ]
        return SimilarPage(images=images, next_offset=next_offset(offset, limit, len(ranked)))

    def fetch_properties(self, contact: str = "") -> PropertyCounts:
        found = self._services.crawler.synset_properties(require_unicode("contact", contact))
        return self._services.comparer.keep_properties(found)


def reranked(
    services: Services, vector: Vectors, nearest: Callable[[int], list[Image]], count: int
) -> list[Image]:
    """Later hits keep their order, with scores that fall on from the last reranked one."""
    images = nearest(max(count, RERANKED))
    rest = images[RERANKED:]
    edge = images[RERANKED - 1].score if rest else 0
    best = _by_concepts(services, vector, images[:RERANKED])
    for image in rest:
        image.score += best[-1].score - edge
    return best + rest


def _by_concepts(services: Services, vector: Vectors, images: list[Image]) -> list[Image]:
    if not images:
        return []
    found = services.comparer.compare_stored(vector, [i.id for i in images], False)
    for image in images:
        # One that was removed a moment ago has no vector.
        image.score = found[image.id].score if image.id in found else 0
    return sorted(images, key=lambda image: (-image.score, image.id))


def _known(measure: Measure) -> Measure:
    if measure not in get_args(Measure):
        known = ", ".join(get_args(Measure))
        raise InvalidInputError(f"There is no measure {measure!r}. There are {known}.")
    return measure
