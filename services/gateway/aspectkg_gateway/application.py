"""The public interface over the services: entities and images here, the rest from its parts."""

from collections.abc import Callable, Sequence

from aspectkg import pictures
from aspectkg.domain import (
    AspectDetail,
    AspectList,
    EntityDetail,
    EntityPage,
    Image,
    ImagePage,
    Removal,
    Stats,
    Takedown,
)
from aspectkg.eal_dataset import Example
from aspectkg.errors import NotFoundError, TooLargeError
from aspectkg.filters import select, tag_filter
from aspectkg.graph import PAGE_SIZE, THUMBNAIL_SIZE, AspectName
from aspectkg.interfaces import Pipeline, Services
from aspectkg.linking import AnnotateRequest, Annotation, Failure, Linking, LinkRequest, Ranking
from aspectkg.names import Names, as_list
from aspectkg.settings import Settings
from aspectkg.vectors import IMAGES, ImageVectors
from aspectkg_gateway.attributes import CollectionUseCases
from aspectkg_gateway.browsing import BrowsingUseCases
from aspectkg_gateway.checks import require_page, require_range, require_text
from aspectkg_gateway.classifying import ClassifyingUseCases
from aspectkg_gateway.curating import CuratingUseCases
from aspectkg_gateway.hits import page_of
from aspectkg_gateway.jobs import JobUseCases
from aspectkg_gateway.linking import Links
from aspectkg_gateway.objects import ObjectFilter, ObjectUseCases
from aspectkg_gateway.searching import SearchUseCases
from aspectkg_gateway.similarity import SimilarityUseCases
from aspectkg_gateway.stored import StoredUseCases

MAX_THUMBNAIL_SIZE = 2048
MAX_IMAGES_PER_CALL = 1024


def _without_twins(images: Sequence[Image]) -> list[Image]:
    """The first of each group of near duplicates stands for the others."""
    firsts: dict[str, Image] = {}
    for image in images:
        first = firsts.setdefault(max(link.twin for link in image.links) or image.id, image)
        if first is not image:
            first.duplicates.append(image.id)
    return list(firsts.values())


class Application(
    SearchUseCases,
    CuratingUseCases,
    SimilarityUseCases,
    ObjectUseCases,
    BrowsingUseCases,
    CollectionUseCases,
    ClassifyingUseCases,
    StoredUseCases,
    JobUseCases,
):
    calls_at_once = 1  # With no network to wait for, threads would only fight over the GIL.

    def __init__(
        self, services: Services, pipeline: Pipeline, settings: Settings, close: Callable[[], None]
    ) -> None:
        super().__init__(services, pipeline, settings)
        self._close = close
        self._links = Links(services.linker, services.metadata, settings)

    def entities(
        self, query: str = "", *, types: Names = (), limit: int = PAGE_SIZE, offset: int = 0
    ) -> EntityPage:
        require_page(limit, offset)
        query = query.strip() and require_text("query", query)
        wanted = [require_text("type", name) for name in as_list(types)]
        return self._metadata.entities(query, wanted, limit, offset)

    def entity(self, entity: str) -> EntityDetail:
        return self._metadata.entity(self._entity(entity).id)

    def aspects(self, entity: str) -> AspectList:
        found = self._entity(entity)
        return AspectList(entity=found, aspects=self._metadata.aspects(found.id))

    def aspect(self, entity: str, aspect: AspectName) -> AspectDetail:
        owner = self._entity(entity)
        found = self._aspect(owner, aspect)
        text = self._metadata.aspect_text(owner.id, found.id)
        return AspectDetail(**found.model_dump(), text=text)

    def images(
        self,
        entity: str,
        aspect: AspectName | None = None,
        *,
        licences: Names = (),
        limit: int = PAGE_SIZE,
        offset: int = 0,
        text: str | None = None,
        duplicates: bool = False,
        objects: str | None = None,
    ) -> ImagePage:
        if text is not None:
            require_text("text", text, self._settings.max_text_chars)
        require_page(limit, offset)
        owner = self._entity(entity)
        aspect_id = self._aspect(owner, aspect).id if aspect else ""
        wanted = tag_filter(aspect_id=aspect_id, licences=as_list(licences))
        linked = self._metadata.entity_images(owner.id, aspect_id)
        images = [answer for image in linked if (answer := select(image, wanted))]
        if objects is not None:
            images = ObjectFilter(self._services, objects).keep(images)
        if text is not None and images:
            scores = {
                hit.id: hit.score for hit in self._services.retriever.rank_images(owner.id, text)
            }
            for image in images:
                image.score = scores.get(image.id, 0)
        images.sort(key=lambda image: -image.score)
        return page_of(images if duplicates else _without_twins(images), limit, offset)

    def link_many(self, requests: Sequence[LinkRequest]) -> list[Linking[Image] | Failure]:
        return self._links.link(requests)

    def annotate_many(
        self, requests: Sequence[AnnotateRequest]
    ) -> list[Annotation[Image] | Failure]:
        return self._links.annotate(requests)

    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]:
        return self._links.rank(examples)

    def image(self, image_id: str) -> Image:
        for linked in self._metadata.images([require_text("image id", image_id)]):
            if answer := select(linked, []):
                return answer
        # Whoever reviews a correction must be able to see its picture.
        hidden = self._services.curation.hidden_image(image_id)
        if hidden and (answer := select(hidden, [])):
            return answer.model_copy(update={"links": [], "aspects": []})
        raise NotFoundError(f"No image has the id {image_id!r}.")

    def image_bytes(self, image_id: str) -> bytes:
        return self._services.blobs.get_image(self.image(image_id).id)

    def thumbnail(self, image_id: str, size: int = THUMBNAIL_SIZE) -> bytes:
        require_range("size", size, 1, MAX_THUMBNAIL_SIZE)
        return pictures.thumbnail(self.image_bytes(image_id), size, self._settings)

    def embed(self, images: Sequence[bytes]) -> ImageVectors:
        if len(images) > MAX_IMAGES_PER_CALL:
            raise TooLargeError(f"One call embeds at most {MAX_IMAGES_PER_CALL} images.")
        self._services.space(IMAGES)
        return self._services.embedder.embed_images(images)

    def remove(self, entity: str) -> Removal:
        found = self._entity(entity)
        return Removal(entity=found, images=self._pipeline.remove(found.id))

    def remove_image(self, image_id: str) -> Takedown:
        return Takedown(
            image_id=image_id, entities=self._pipeline.take_down(require_text("image id", image_id))
        )

    def stats(self) -> Stats:
        return self._metadata.stats()

    def warm_up(self) -> None:
        """Loads the models and the vectors, so that a server fails at its start or not at all."""
        self.search("a picture")
        self._services.embedder.embed_passages(["a sentence"])

    def close(self) -> None:
        self._close()
