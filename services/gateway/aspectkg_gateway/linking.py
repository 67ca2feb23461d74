"""The linking use cases: checking requests, naming entities, and filling in the pictures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from aspectkg.domain import Image
from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from aspectkg.filters import TagFilter, select, tag_filter
from aspectkg.graph import MAX_BATCH_CHARS, MAX_BATCH_SIZE, MAX_PAGE_SIZE
from aspectkg.interfaces import Linker, Metadata
from aspectkg.linking import (
    AnnotateRequest,
    Annotation,
    Failure,
    LinkedAspect,
    Linking,
    LinkRequest,
    Mention,
    Ranking,
    answer_valid,
)
from aspectkg.settings import Settings
from aspectkg.vectors import Hit
from aspectkg_gateway.checks import require_encodable, require_range, require_text

R = TypeVar("R", bound=AnnotateRequest)
Item = TypeVar("Item")
T = TypeVar("T")

MAX_IMAGES_PER_ASPECT = 100
MAX_IMAGES_PER_ANSWER = 100_000


def _require_batch(texts: Sequence[str]) -> None:
    if len(texts) > MAX_BATCH_SIZE or (len(texts) > 1 and sum(map(len, texts)) > MAX_BATCH_CHARS):
        raise TooLargeError(
            f"A batch has at most {MAX_BATCH_SIZE:,} texts and {MAX_BATCH_CHARS:,} characters."
        )


def _each(
    requests: Sequence[Item],
    check: Callable[[Item], Item],
    answer: Callable[[list[Item]], Sequence[T]],
) -> list[T | Failure]:
    """Answers the requests that pass their check, and keeps the others' places."""
    checked: list[Item | Failure] = []
    for request in requests:
        try:
            checked.append(check(request))
        except (InvalidInputError, NotFoundError) as error:
            checked.append(Failure(error=error.info))
    return answer_valid(checked, answer)


class Links:
    def __init__(self, linker: Linker, metadata: Metadata, settings: Settings) -> None:
        self._linker = linker
        self._metadata = metadata
        self._settings = settings

    def link(self, requests: Sequence[LinkRequest]) -> list[Linking[Image] | Failure]:
        _require_batch([request.text for request in requests])
        results = _each(requests, self._check_link, self._linker.link)
        found = [result for result in results if not isinstance(result, Failure)]
        pictures = _Pictures(
            self._metadata, (h for r in found for a in r.aspects for h in a.images)
        )
        return [r if isinstance(r, Failure) else pictures.linking(r) for r in results]

    def annotate(self, requests: Sequence[AnnotateRequest]) -> list[Annotation[Image] | Failure]:
        _require_batch([request.text for request in requests])
        results = _each(requests, self._check_text, self._linker.annotate)
        found = [result for result in results if not isinstance(result, Failure)]
        pictures = _Pictures(
            self._metadata, (h for r in found for m in r.mentions for h in m.images)
        )
        return [r if isinstance(r, Failure) else pictures.annotation(r) for r in results]

    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]:
        _require_batch([example.context.paragraph.content for example in examples])
        return _each(examples, self._check_example, self._linker.rank)

    def _check_example(self, example: Example) -> Example:
        require_encodable("example", example)
        return example

    def _check_text(self, request: R) -> R:
        require_text("text", request.text, self._settings.max_text_chars)
        require_range("number of images", request.images, 0, MAX_IMAGES_PER_ASPECT)
        return request

    def _check_link(self, request: LinkRequest) -> LinkRequest:
        self._check_text(request)
        require_range("limit", request.limit, 1, MAX_PAGE_SIZE)
        if request.mention is not None:
            require_text("mention", request.mention)
        entity = self._metadata.find_entity(require_text("entity's name", request.entity))
        return request.model_copy(update={"entity": entity.id})


class _Pictures:
    def __init__(self, metadata: Metadata, hits: Iterable[Hit]) -> None:
        shown = [hit.id for hit in islice(hits, MAX_IMAGES_PER_ANSWER + 1)]
        if len(shown) > MAX_IMAGES_PER_ANSWER:
            raise TooLargeError(
                f"An answer has at most {MAX_IMAGES_PER_ANSWER:,} pictures. Ask for fewer `images`."
            )
        ids = list(set(shown))
        self._images = {image.id: image for image in metadata.images(ids)} if ids else {}

    def _filled(self, hits: Sequence[Hit], wanted: TagFilter) -> Iterator[Image]:
        for hit in hits:
            if hit.id in self._images and (
                image := select(self._images[hit.id], wanted, hit.score)
            ):
                yield image

    def _aspect(self, aspect: LinkedAspect[Hit]) -> LinkedAspect[Image]:
        images = list(self._filled(aspect.images, tag_filter(aspect_id=aspect.id)))
        return LinkedAspect[Image](**dict(aspect) | {"images": images})

    def linking(self, found: Linking[Hit]) -> Linking[Image]:
        aspects = [self._aspect(aspect) for aspect in found.aspects]
        return Linking[Image](**dict(found) | {"aspects": aspects})

    def annotation(self, found: Annotation[Hit]) -> Annotation[Image]:
        mentions = []
        for mention in found.mentions:
            aspect = mention.aspect and self._aspect(mention.aspect)
            own = tag_filter(entity_id=mention.entity_id)
            images = aspect.images if aspect else self._filled(mention.images, own)
            mentions.append(
                Mention[Image](**dict(mention) | {"aspect": aspect, "images": list(images)})
            )
        return Annotation[Image](mentions=mentions)
