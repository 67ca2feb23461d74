"""The use cases of objects in images."""

from collections.abc import Callable, Sequence
from typing import TypeVar, get_args

from aspectkg.detecting import Box, Detected
from aspectkg.domain import Image, next_offset
from aspectkg.errors import (
    ErrorInfo,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from aspectkg.filters import TagFilter, select
from aspectkg.graph import MAX_SEARCH_DEPTH, Graph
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
from aspectkg_gateway.checks import require_page, require_range, require_text, require_unicode
from aspectkg_gateway.object_words import Vocabulary

T = TypeVar("T")
U = TypeVar("U")

MAX_IMAGES_TO_DETECT = 128
MAX_IMAGES_PER_EXPORT = 1000
_FEW_IMAGES = 2000
_MOSTLY = 0.9


def _shared(a: Box, b: Box) -> float:
    width = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    height = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    return max(width, 0) * max(height, 0)


def _inside(a: Box, b: Box) -> bool:
    area = a.width * a.height
    return 0 < area < b.width * b.height and _shared(a, b) >= _MOSTLY * area


def _before(start: float, length: float, other_start: float, other_length: float) -> bool:
    """Each one's middle is clear of the other."""
    return start + length / 2 < other_start and start + length < other_start + other_length / 2


_PLACED: dict[str, Callable[[Box, Box], bool]] = {
    "left_of": lambda a, b: _before(a.x, a.width, b.x, b.width),
    "right_of": lambda a, b: _before(b.x, b.width, a.x, a.width),
    "above": lambda a, b: _before(a.y, a.height, b.y, b.height),
    "below": lambda a, b: _before(b.y, b.height, a.y, a.height),
    "inside": _inside,
    "contains": lambda a, b: _inside(b, a),
    "overlaps": lambda a, b: _shared(a, b) > 0,
}


def _enough(
    fetch: Callable[[int], list[T]], keep: Callable[[list[T]], list[U]], count: int
) -> list[U]:
    """Goes deeper while too many are turned away."""
    depth = count
    while len(kept := keep(found := fetch(depth))) < count and len(found) >= depth:
        depth *= 4
    return kept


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
            return self._answers(self._store.containing_among(self._needs, own), wanted)
        return _enough(
            lambda depth: self._store.containing(self._needs, depth),
            lambda hits: self._answers(hits, wanted),
            count,
        )

    def nearest(self, space: Space, query: Vectors, wanted: TagFilter, count: int) -> list[Image]:
        """A rare filter's images are scored directly: the index would be searched to its end."""
        vectors = self._services.vectors
        few = [hit.id for hit in self._store.containing(self._needs, _FEW_IMAGES)]
        if len(few) < _FEW_IMAGES:
            scored = [Hit(id=i, score=v @ query) for i, v in vectors.get(space, few).items()]
            return _enough(
                lambda depth: _by_score(scored)[:depth],
                lambda hits: self._answers(hits, wanted),
                count,
            )

        def passing(hits: list[Hit]) -> list[Image]:
            ids = {h.id for h in self._store.containing_among(self._needs, [h.id for h in hits])}
            return self._answers(_by_score([hit for hit in hits if hit.id in ids]), wanted)

        return _enough(lambda depth: vectors.search(space, query, wanted, depth), passing, count)

    def _answers(self, hits: Sequence[Hit], wanted: TagFilter) -> list[Image]:
        linked = {image.id: image for image in self._services.metadata.images([h.id for h in hits])}
        answers = (select(linked[hit.id], wanted, hit.score) for hit in hits if hit.id in linked)
        return [answer for answer in answers if answer]


def _by_score(hits: Sequence[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))


class ObjectUseCases(Graph):
    _services: Services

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
            near = _enough(lambda n: store.near_in_confidence(own, gap, n), self._shown, count)
            return [_scored(each, 1 - abs(each.confidence - own.confidence)) for each in near]
        return [
            _scored(other, other.confidence)
            for other in self.instances(own.image_id).instances
            if other.id != own.id and _PLACED[relation](other.box, own.box)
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
            return [_scored(known[h.id], h.score) for h in _by_score(hits) if h.id in known]

        kin = list(crop_tags([own]).values())
        return _enough(lambda depth: vectors.search(space, crop, kin, depth + 1), shown, count)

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
