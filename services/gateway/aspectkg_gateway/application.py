"""Every use case, written once over the services' interfaces."""

from collections.abc import Callable, Sequence
from functools import partial

from aspectkg import pictures
from aspectkg.curating import ASPECTS_PER_IMAGE, Assignment, CorrectionPage, Subject
from aspectkg.domain import (
    Aspect,
    AspectDetail,
    AspectList,
    Decision,
    Entity,
    EntityDetail,
    EntityPage,
    Image,
    ImagePage,
    Removal,
    Stats,
    Takedown,
    Verdict,
    next_offset,
)
from aspectkg.eal_dataset import Example
from aspectkg.errors import ErrorInfo, InvalidInputError, NotFoundError, TooLargeError
from aspectkg.filters import TagFilter, select, tag_filter
from aspectkg.graph import (
    MAX_PAGE_SIZE,
    MAX_SEARCH_DEPTH,
    PAGE_SIZE,
    SEARCH_SIZE,
    THUMBNAIL_SIZE,
    AspectName,
    Graph,
    aspect_text,
    require_one_query,
)
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.interfaces import Pipeline, Services
from aspectkg.jobs import Job, JobItemPage, JobPage, JobRequest
from aspectkg.linking import AnnotateRequest, Annotation, Failure, Linking, LinkRequest, Ranking
from aspectkg.names import Names, as_list
from aspectkg.settings import DEFAULT_IMAGE_MODEL, Settings
from aspectkg.vectors import IMAGES, ImageVectors, Space, Vectors
from aspectkg_gateway import curating
from aspectkg_gateway.aspect_names import find_aspect
from aspectkg_gateway.attributes import CollectionUseCases
from aspectkg_gateway.browsing import BrowsingUseCases
from aspectkg_gateway.builds import retry_request, store_upload, to_refresh, without_contact
from aspectkg_gateway.checks import (
    MAX_COUNT,
    MAX_NAME_CHARS,
    require_encodable,
    require_page,
    require_range,
    require_text,
    require_unicode,
    require_web,
)
from aspectkg_gateway.classifying import Classifications, require_attribute_job
from aspectkg_gateway.linking import Links
from aspectkg_gateway.objects import ObjectFilter, ObjectUseCases
from aspectkg_gateway.similarity import Similarities
from aspectkg_gateway.stored import StoredUseCases

MAX_THUMBNAIL_SIZE = 2048
MAX_IMAGES_PER_CALL = 1024


def _page_of(images: Sequence[Image], limit: int, offset: int) -> ImagePage:
    following = next_offset(offset, limit, len(images))
    return ImagePage(images=list(images[offset : offset + limit]), next_offset=following)


class Application(
    Similarities,
    ObjectUseCases,
    BrowsingUseCases,
    CollectionUseCases,
    Classifications,
    StoredUseCases,
    Graph,
):
    def __init__(
        self, services: Services, pipeline: Pipeline, settings: Settings, close: Callable[[], None]
    ) -> None:
        self._services = services
        self._metadata = services.metadata
        self._pipeline = pipeline
        self._settings = settings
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
        images = curating.ranked(self._services, owner.id, images, text)
        return _page_of(images if duplicates else curating.without_twins(images), limit, offset)

    def search(
        self,
        text: str | None = None,
        *,
        image: bytes | None = None,
        entity: str | None = None,
        aspect: AspectName | None = None,
        types: Names = (),
        licences: Names = (),
        limit: int = SEARCH_SIZE,
        offset: int = 0,
        rerank: bool = True,
        objects: str | None = None,
    ) -> ImagePage:
        query = require_one_query(text, image, objects)
        if isinstance(query, str):
            require_text("text", query, self._settings.max_text_chars)
        require_page(limit, offset)
        require_range("offset plus limit", offset + limit, 1, MAX_SEARCH_DEPTH)
        require_unicode(
            "filter", "".join([aspect_text(aspect) or "", *as_list(types), *as_list(licences)])
        )
        owner = self._entity(entity) if entity is not None else None
        wanted = tag_filter(
            entity_id=owner.id if owner else None,
            aspect_id=self._aspect(owner, aspect).id if owner and aspect else None,
            heading=None if owner else aspect_text(aspect),
            types=as_list(types),
            licences=as_list(licences),
        )
        containing = None if objects is None else ObjectFilter(self._services, objects)
        count, found = offset + limit + 1, []
        if query is not None:
            space = self._services.space(IMAGES)
            vector = self._query_vector(query)
            if containing and wanted:
                self._pipeline.retag()
            search = containing.nearest if containing else self._nearest
            nearest = partial(search, space, vector, wanted)
            if IMAGES in self._metadata.spaces():
                # Another model would first have to embed every concept, which takes minutes.
                reranks = rerank and image is not None and space.model == DEFAULT_IMAGE_MODEL
                found = self._reranked(vector, nearest, count) if reranks else nearest(count)
        elif containing:
            found = containing.best(owner.id if owner else None, wanted, count)
        page = _page_of(found, limit, offset)
        if offset + limit == MAX_SEARCH_DEPTH:
            page.next_offset = None
        return page

    def _query_vector(self, query: str | bytes) -> Vectors:
        if isinstance(query, str):
            vectors = self._services.embedder.embed_queries([query])
        else:
            result = self._services.embedder.embed_images([query])
            if isinstance(result.outcomes[0], ErrorInfo):
                raise result.outcomes[0].to_exception()
            vectors = result.vectors
        return vectors.reshape(-1)

    def _nearest(self, space: Space, vector: Vectors, wanted: TagFilter, count: int) -> list[Image]:
        """SQL has the last word on each hit, so the search goes deeper if it turns some away."""
        if wanted:
            self._pipeline.retag()
        depth = count
        while True:
            hits = self._services.vectors.search(space, vector, wanted, depth)
            linked = {image.id: image for image in self._metadata.images([hit.id for hit in hits])}
            images = [
                answer
                for hit in sorted(hits, key=lambda hit: (-hit.score, hit.id))
                if hit.id in linked and (answer := select(linked[hit.id], wanted, hit.score))
            ]
            if len(images) >= count or len(hits) < depth:
                return images
            depth *= 4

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

    def review(
        self, entity: str, image_id: str, verdict: Verdict | None, aspect: AspectName | None = None
    ) -> Decision:
        owner = self._entity(entity)
        decision = Decision(
            entity_id=owner.id,
            path=self._aspect(owner, aspect).path if aspect else [],
            image_id=require_text("image id", image_id),
            verdict=verdict,
        )
        self._metadata.decide(decision)
        return decision

    def assign(
        self,
        entity: str,
        images: Sequence[bytes],
        *,
        types: Names = (),
        limit: int = ASPECTS_PER_IMAGE,
        best_guess: bool = False,
    ) -> list[Assignment | Failure]:
        require_range("limit", limit, 1, MAX_PAGE_SIZE)
        subject = self._subject(entity, as_list(types))
        return curating.assign(self._services, subject, self.embed(images), limit, best_guess)

    def _subject(self, entity: str, types: Sequence[str]) -> Subject:
        named = [require_text("type", name) for name in types]
        return self._services.subject(require_text("entity's name", entity), named)

    def corrections(
        self, entity: str | None = None, *, limit: int = PAGE_SIZE, offset: int = 0
    ) -> CorrectionPage:
        require_page(limit, offset)
        owner = None if entity is None else self._entity(entity).id
        return self._services.curation.corrections(owner, limit, offset)

    def move(
        self, entity: str, image_id: str, to: AspectName, aspect: AspectName | None = None
    ) -> Decision:
        owner = self._entity(entity)
        source = self._aspect(owner, aspect).path if aspect else []
        # Accepted first, so that a failure between the two loses nothing.
        accepted = self.review(owner.id, image_id, "accepted", self._aspect(owner, to).id)
        if source != accepted.path:
            self._metadata.decide(
                accepted.model_copy(update={"path": source, "verdict": "rejected"})
            )
        return accepted

    def remove(self, entity: str) -> Removal:
        found = self._entity(entity)
        return Removal(entity=found, images=self._pipeline.remove(found.id))

    def remove_image(self, image_id: str) -> Takedown:
        return Takedown(
            image_id=image_id, entities=self._pipeline.take_down(require_text("image id", image_id))
        )

    def stats(self) -> Stats:
        return self._metadata.stats()

    def submit(self, request: JobRequest) -> Job:
        if request.kind == "build":
            if not (request.sources or request.upload or request.web or request.refresh):
                raise InvalidInputError("A build needs at least one source.")
            if request.offline and (request.web or request.refresh):
                raise InvalidInputError("An offline build can't take entities from the web.")
            self._services.space(IMAGES)
        for source in filter(None, request.files()):
            require_text("name of a source", source, 4 * MAX_NAME_CHARS)
        require_encodable("request", request)
        self._require_collection_job(request)
        require_attribute_job(request)
        if request.kind == "assign":
            if len(request.entities) != 1 or not (request.sources or request.upload):
                raise InvalidInputError("Assigning takes one entity, and pictures.")
            self._subject(request.entities[0], request.types)
        else:
            named = [self._entity(name).id for name in request.entities]
            request = request.model_copy(update={"entities": named})
        if request.dry_run and (request.undo or request.kind != "correct"):
            raise InvalidInputError("Only a correction has a dry run.")
        if request.task == "retrieval" and request.files():
            raise InvalidInputError(
                "Retrieval is trained and scored on the graph, and takes no files."
            )
        if request.task == "similarity" and request.kind == "train":
            raise InvalidInputError("Similarity has nothing to train. `evaluate` scores it.")
        if request.fine_tuning and (request.kind, request.task) != ("train", "objects"):
            raise InvalidInputError("`fine_tuning` is for training the task `objects`.")
        has_files = request.sources or request.upload
        if request.kind == "detect" and has_files and (request.entities or request.refresh):
            raise InvalidInputError("An import takes no entities and no refresh.")
        if request.web:
            require_web(request.web)
        request = request.model_copy(update={"limit": min(request.limit, MAX_COUNT)})
        if request.refresh and request.web:
            request = request.model_copy(update={"web": to_refresh(request.web, self._metadata)})
        return without_contact(self._pipeline.submit(request))

    def submit_retry(self, job_id: str) -> Job:
        job = self._job(job_id)
        return self.submit(retry_request(job, self._services.jobs.failures(job.id)))

    def upload(self, name: str, data: bytes) -> str:
        return store_upload(self._services.blobs, require_text("file's name", name), data)

    def estimate(self, request: WebRequest) -> Estimate:
        if not request.entities and not request.types:
            raise InvalidInputError("An estimate needs entities or types on the web.")
        require_web(request)
        return self._services.crawler.estimate(request)

    def job(self, job_id: str) -> Job:
        return without_contact(self._job(job_id))

    def _job(self, job_id: str) -> Job:
        self._pipeline.end_lost_jobs()
        return self._services.jobs.get(require_text("job id", job_id))

    def jobs(self, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobPage:
        require_page(limit, offset)
        self._pipeline.end_lost_jobs()
        page = self._services.jobs.page(limit, offset)
        return page.model_copy(update={"jobs": list(map(without_contact, page.jobs))})

    def job_items(self, job_id: str, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobItemPage:
        require_page(limit, offset)
        return self._services.jobs.items(require_text("job id", job_id), limit, offset)

    def cancel(self, job_id: str) -> Job:
        self._services.jobs.set_status(self.job(job_id).id, "cancelled")
        return self.job(job_id)

    def warm_up(self) -> None:
        """Loads the models and the vectors, so that a server fails at its start or not at all."""
        self.search("a picture")
        self._services.embedder.embed_passages(["a sentence"])

    def close(self) -> None:
        self._close()

    def _entity(self, name: str) -> Entity:
        return self._metadata.find_entity(require_text("entity's name", name))

    def _aspect(self, entity: Entity, name: AspectName) -> Aspect:
        typed = require_text("aspect's name", aspect_text(name))
        return find_aspect(entity, self._metadata.aspects(entity.id), typed)
