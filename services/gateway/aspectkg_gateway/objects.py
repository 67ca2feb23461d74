"""The use cases of objects in images."""

from collections.abc import Sequence
from typing import get_args

from aspectkg.detecting import Detected
from aspectkg.domain import Image, next_offset
from aspectkg.errors import (
    ErrorInfo,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from aspectkg.filters import TagFilter
from aspectkg.graph import MAX_SEARCH_DEPTH
from aspectkg.interfaces import Services
from aspectkg.objects import (
    CONFIDENT,
    CROPS,
    IMAGES_PER_EXPORT,
    RELATED_INSTANCES,
    CategoryList,
    Companions,
    ImageObjects,
    Instance,
    Need,
    ObjectsPage,
    RelatedInstance,
    RelatedPage,
    Relation,
    crop_tags,
)
from aspectkg.vectors import Hit, Space, Vectors
from aspectkg_gateway.boxes import PLACED
from aspectkg_gateway.checks import require_page, require_range, require_text, require_unicode
from aspectkg_gateway.hits import answers, by_score, enough
from aspectkg_gateway.object_words import Vocabulary
from aspectkg_gateway.use_cases import UseCases

MAX_IMAGES_TO_DETECT = 128
MAX_IMAGES_PER_EXPORT = 1000
_FEW_IMAGES = 2000


def _scored(instance: Instance, score: float) -> RelatedInstance:
    return RelatedInstance(**dict(instance) | {"mask": None}, score=score)


class ObjectFilter:
    """The `objects` of `search` and `images`."""

    def __init__(self, services: Services, text: str) -> None:
        self._services, self._store = services, services.instances
        self._needs: list[Need] = Vocabulary(self._store.category_names()).needs(
            require_text("objects", text)
        )
        if not self._store.examined("", 1):
            raise InvalidInputError("No objects are known yet. Run `aspectkg detect` first.")

    def keep(self, images: Sequence[Image]) -> list[Image]:
        hits = self._store.containing_among(self._needs, [image.id for image in images])
        passing = {hit.id for hit in hits}
        return [image for image in images if image.id in passing]

    def best(self, entity_id: str | None, wanted: TagFilter, count: int) -> list[Image]:
        """With no text or image to rank by."""
        if entity_id:
            own = [image.id for image in self._services.metadata.entity_images(entity_id)]
            return answers(
                self._services.metadata, self._store.containing_among(self._needs, own), wanted
            )
        return enough(
            lambda depth: self._store.containing(self._needs, depth),
            lambda hits: answers(self._services.metadata, hits, wanted),
            count,
        )

    def nearest(self, space: Space, query: Vectors, wanted: TagFilter, count: int) -> list[Image]:
        """A rare filter's images are scored directly: the index would be searched to its end."""
        vectors = self._services.vectors
        few = [hit.id for hit in self._store.containing(self._needs, _FEW_IMAGES)]
        if len(few) < _FEW_IMAGES:
            scored = [Hit(id=i, score=v @ query) for i, v in vectors.get(space, few).items()]
            return enough(
                lambda depth: by_score(scored)[:depth],
                lambda hits: answers(self._services.metadata, hits, wanted),
                count,
            )

        def passing(hits: list[Hit]) -> list[Image]:
            ids = {h.id for h in self._store.containing_among(self._needs, [h.id for h in hits])}
            return answers(
                self._services.metadata, by_score([hit for hit in hits if hit.id in ids]), wanted
            )

        return enough(lambda depth: vectors.search(space, query, wanted, depth), passing, count)


class ObjectUseCases(UseCases):
    def find_objects(
        self, images: Sequence[bytes], min_confidence: float = CONFIDENT
    ) -> list[Detected | ErrorInfo]:
        if len(images) > MAX_IMAGES_TO_DETECT:
            raise TooLargeError(f"One call takes at most {MAX_IMAGES_TO_DETECT} images.")
        if not 0 <= min_confidence <= 1:
            raise InvalidInputError(f"The confidence must be from 0 to 1, not {min_confidence}.")
        return self._services.detector.detect(images, min_confidence) if images else []

    def instances(self, image_id: str) -> ImageObjects:
        for found in self._services.instances.objects_of([self.image(image_id).id]):
            return found
        raise NotFoundError(f"No image has the id {image_id!r}.")

    def all_instances(self, *, after: str = "", limit: int = IMAGES_PER_EXPORT) -> ObjectsPage:
        require_range("limit", limit, 1, MAX_IMAGES_PER_EXPORT)
        store = self._services.instances
        ids = store.examined(require_unicode("`after`", after), limit + 1)
        shown = [image.id for image in self._services.metadata.images(ids[:limit])]
        following = ids[limit - 1] if ids[limit:] else None
        return ObjectsPage(images=store.objects_of(shown), next_after=following)

    def related(
        self,
        instance_id: str,
        relation: Relation = "appearance",
        *,
        limit: int = RELATED_INSTANCES,
        offset: int = 0,
    ) -> RelatedPage:
        require_page(limit, offset)
        require_range("offset plus limit", offset + limit, 1, MAX_SEARCH_DEPTH)
        if relation not in get_args(Relation):
            raise InvalidInputError(f"The relation is one of {', '.join(get_args(Relation))}.")
        found = self._services.instances.find_instances([require_text("instance id", instance_id)])
        if not found:
            raise NotFoundError(f"No instance has the id {instance_id!r}.")
        related = self._related(found[0], relation, offset + limit + 1)
        following = next_offset(offset, limit, min(len(related), MAX_SEARCH_DEPTH))
        return RelatedPage(instances=related[offset : offset + limit], next_offset=following)

    def _related(self, own: Instance, relation: Relation, count: int) -> list[RelatedInstance]:
        if relation == "appearance":
            return self._alike(own, count)
        if relation == "same" or relation == "similar":
            gap, store = relation, self._services.instances
            near = enough(lambda n: store.near_in_confidence(own, gap, n), self._shown, count)
            return [_scored(each, 1 - abs(each.confidence - own.confidence)) for each in near]
        return [
            _scored(other, other.confidence)
            for other in self.instances(own.image_id).instances
            if other.id != own.id and PLACED[relation](other.box, own.box)
        ]

    def _alike(self, own: Instance, count: int) -> list[RelatedInstance]:
        vectors, space = self._services.vectors, self._services.metadata.spaces().get(CROPS)
        crop = vectors.get(space, [own.id]).get(own.id) if space else None
        if space is None or crop is None:
            raise UnavailableError(
                "This instance's crop has no vector. `aspectkg detect` finishes a job that was "
                "cut short, and `aspectkg check --repair` replaces what is lost."
            )

        def shown(hits: list[Hit]) -> list[RelatedInstance]:
            others = self._services.instances.find_instances([h.id for h in hits if h.id != own.id])
            known = {each.id: each for each in self._shown(others)}
            return [_scored(known[h.id], h.score) for h in by_score(hits) if h.id in known]

        kin = list(crop_tags([own]).values())
        return enough(lambda depth: vectors.search(space, crop, kin, depth + 1), shown, count)

    def _shown(self, instances: list[Instance]) -> list[Instance]:
        """Not those of a hidden or rejected image."""
        linked = self._services.metadata.images(sorted({each.image_id for each in instances}))
        images = {image.id for image in linked}
        return [each for each in instances if each.image_id in images]

    def categories(self) -> CategoryList:
        return CategoryList(categories=self._services.instances.category_counts())

    def companions(self, category: str) -> Companions:
        store = self._services.instances
        name = Vocabulary(store.category_names()).category(require_text("category", category))
        return store.companions_of(name)
