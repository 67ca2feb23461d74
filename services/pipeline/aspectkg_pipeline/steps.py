"""The build's steps. Each is idempotent, so a killed build is finished by running it again.

The order of writing is bytes, then vectors, then the rows that make them visible.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from aspectkg.articles import Article, Harvest, Problem, Reason
from aspectkg.batching import image_batches
from aspectkg.blobs import derived_folder
from aspectkg.errors import (
    ErrorInfo,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from aspectkg.filters import image_tags
from aspectkg.interfaces import Metadata, Services
from aspectkg.jobs import JobCounts, JobItem, JobRequest
from aspectkg.objects import CROPS
from aspectkg.pictures import Likeness
from aspectkg.uploads import upload_key
from aspectkg.vectors import IMAGES, PASSAGES, ImageInfo, Space
from aspectkg_pipeline.metrics import ITEMS, stage

NEXT_MODEL = "next for images"

_REASONS: dict[str, Reason] = {TooLargeError.code: "too_large", ForbiddenError.code: "withheld"}
_CHORES_PER_BATCH = 2000
MOST_UNTAGGED = 1000
_retagging = threading.Lock()


class Helpers(Protocol):
    """Threads or other workers, which embed images ahead of the step that needs them."""

    def start(self, space: Space, ids: Sequence[str]) -> list[int]: ...

    def done(self, started: Sequence[int]) -> bool: ...

    def wait(self, started: Sequence[int]) -> None: ...


@dataclass(frozen=True)
class Work:
    """The services, at work on one job."""

    services: Services
    job_id: str
    helpers: Helpers

    def record(self, items: Sequence[JobItem] = (), **counts: int) -> None:
        self.services.jobs.record(self.job_id, items, JobCounts(**counts))


def to_embed(work: Work, batch: Sequence[Harvest]) -> tuple[Space, list[str]]:
    metadata = work.services.metadata
    space = work.services.space(IMAGES)
    # New vectors would hide that the old ones are gone.
    if (
        IMAGES in metadata.spaces()
        and space.collection not in work.services.vectors.collections()
        and metadata.image_ids(limit=1)
    ):
        raise UnavailableError("The graph's vectors are missing. Run `aspectkg check --repair`.")
    articles = [item.article for item in batch if item.article]
    if not any(article.image_ids() for article in articles):
        return space, []
    return space, metadata.images_to_embed(work.job_id, [one.abridged() for one in articles])


def embed_allowed(work: Work, space: Space, ids: Sequence[str]) -> dict[str, ErrorInfo]:
    failures = _taken_down(work.services, ids)
    return failures | embed(work, space, [image for image in ids if image not in failures])


def store(work: Work, batch: Sequence[Harvest]) -> None:
    """Embeds a batch's new images, then makes its articles visible."""
    articles = [item.article for item in batch if item.article]
    failures = embed_allowed(work, *to_embed(work, batch))
    problems = [problem for item in batch for problem in item.problems]
    problems += _image_problems(articles, failures)
    work.record(
        [
            JobItem(status="withheld" if p.reason == "withheld" else "problem", **p.model_dump())
            for p in problems
        ]
    )
    if articles:
        with stage("commit"):
            work.services.metadata.put_articles(work.job_id, articles)
    ITEMS.labels("article").inc(len(articles))
    ITEMS.labels("problem").inc(len(problems))


def drop_upload(services: Services, request: JobRequest) -> None:
    if request.upload:
        services.blobs.delete([upload_key(request.upload)])


def remove(services: Services, entity_id: str) -> int:
    _forget_derived(services, entity_id)  # If files can't be deleted now, nothing is.
    freed = services.metadata.remove_entity(entity_id)
    _forget_derived(services, entity_id)
    return freed


def _likeness(services: Services, image: str) -> Likeness | None:
    try:
        return Likeness.of(services.blobs.get_image(image), services.settings)
    except (InvalidInputError, NotFoundError):
        return None


def _taken_down(services: Services, ids: Sequence[str]) -> dict[str, ErrorInfo]:
    blocked = services.metadata.blocked_images() if ids else {}
    looks = [likeness for likeness in blocked.values() if likeness]

    def is_copy(image: str) -> bool:
        likeness = _likeness(services, image)
        return likeness is not None and any(map(likeness.matches, looks))

    refusal = ForbiddenError("This picture has been taken down.").info
    return {image: refusal for image in ids if image in blocked or (looks and is_copy(image))}


def take_down(services: Services, image: str) -> list[str]:
    """Needs no sweep, and so waits for no build: nothing may link a blocked image."""
    owners: list[str] = []
    if services.metadata.has_image(image):
        owners = services.metadata.take_down(image, _likeness(services, image))
    elif image not in services.metadata.blocked_images():  # An outage may have left it half done.
        raise NotFoundError(f"No image has the id {image!r}.")
    for entity in owners:
        _forget_derived(services, entity)
    services.blobs.delete_images([image])
    _delete_vectors(services, [image])
    drop_crops(services)
    return owners


def _delete_vectors(services: Services, ids: Sequence[str]) -> None:
    """Also those of a change of model that is running, or was interrupted."""
    # In this order, a change that ends meanwhile is seen in one or the other.
    coming, current = services.metadata.model(NEXT_MODEL), services.metadata.spaces().get(IMAGES)
    for model in {coming, current and current.model}:
        if model:
            services.vectors.delete(Space(name=IMAGES, model=model), ids)


def drop_crops(services: Services) -> None:
    """Deletes the vectors of instances that are gone."""
    while chores := services.metadata.chores("uncrop", _CHORES_PER_BATCH):
        found_again = {i.id for i in services.instances.find_instances(list(chores.values()))}
        if space := services.metadata.spaces().get(CROPS):
            services.vectors.delete(space, sorted(set(chores.values()) - found_again))
        services.metadata.finish_chores(list(chores))


def _forget_derived(services: Services, entity_id: str) -> None:
    services.blobs.delete(services.blobs.keys(derived_folder(entity_id)))


def _image_problems(articles: Iterable[Article], failures: dict[str, ErrorInfo]) -> list[Problem]:
    return [
        Problem(
            kind="image",
            item=f"{article.title}: {placement.file}",
            reason=_REASONS.get(error.code, "broken"),
            message=error.message,
        )
        for article in articles
        for placement in article.placements()
        if (error := failures.get(placement.image_id))
    ]


def embed(work: Work, space: Space, ids: Sequence[str]) -> dict[str, ErrorInfo]:
    """Embeds stored images into a space. Returns why each of the others could not be."""
    services = work.services
    failures: dict[str, ErrorInfo] = {}

    def files() -> Iterator[tuple[str, bytes]]:
        for image, data in services.blobs.get_images(ids):
            if data is None:
                failures[image] = NotFoundError("Its file is missing.").info
            else:
                yield image, data

    for batch in image_batches(files()):
        with stage("embed"):
            result = services.embedder.embed_images([data for _, data in batch])
        infos: dict[str, ImageInfo] = {}
        for (image, _), outcome in zip(batch, result.outcomes, strict=True):
            if isinstance(outcome, ImageInfo):
                infos[image] = outcome
            else:
                failures[image] = outcome
        if infos:
            with stage("upsert"):
                services.vectors.upsert(space, list(infos), result.vectors)
            # Only a model that has worked is recorded, so a mistyped one binds no graph.
            if space.name not in services.metadata.spaces():
                services.metadata.set_space(space)
            services.metadata.put_images(infos)
        ITEMS.labels("image").inc(len(infos))
        work.record(embedded=len(infos))
    return failures


def index(work: Work) -> None:
    """Prepares entities for linking. The graph then remembers the text model."""
    services = work.services
    for entity in services.linker.unprepared():
        services.linker.prepare(entity, False)
        work.record(prepared=1)
    services.embedder.embed_passages(["Only a model that works is recorded."])
    services.metadata.set_space(Space(name=PASSAGES, model=services.embedder.models()[PASSAGES]))


def current_tags(metadata: Metadata, ids: Sequence[str]) -> dict[str, list[str]]:
    linked = {image.id: image_tags(image) for image in metadata.images(ids)}
    return {image: linked.get(image, []) for image in ids}


def retag(services: Services) -> None:
    """Copies changes in SQL to the tags by which searches are filtered."""
    with _retagging:
        while chores := services.metadata.chores("retag", _CHORES_PER_BATCH):
            with stage("retag"):
                space = services.metadata.spaces().get(IMAGES)
                ids = list(set(chores.values()))
                if space:
                    services.vectors.set_tags(space, current_tags(services.metadata, ids))
                # Another process that had these chores too may have written newer tags first.
                if services.metadata.finish_chores(list(chores)) < len(chores) and space:
                    _rewrite_tags(services, space, ids)


def retag_if_behind(services: Services) -> None:
    """A filtered search first retags all that is left, so a long job must leave little."""
    if len(services.metadata.chores("retag", MOST_UNTAGGED)) == MOST_UNTAGGED:
        retag(services)


def _rewrite_tags(services: Services, space: Space, ids: list[str]) -> None:
    """Until they are found the same after writing."""
    tags = current_tags(services.metadata, ids)
    while tags:
        services.vectors.set_tags(space, tags)
        now = current_tags(services.metadata, list(tags))
        tags = {image: own for image, own in now.items() if own != tags[image]}


def sweep(services: Services) -> None:
    """Deletes images that nothing uses. No build may be running: it could be about to link one."""
    while chores := services.metadata.chores("sweep", _CHORES_PER_BATCH):
        with stage("sweep"):
            unused = services.metadata.drop_unused_images(list(chores.values()))
            if unused:
                _delete_vectors(services, unused)
            services.blobs.delete_images(unused)
            services.metadata.finish_chores(list(chores))
    drop_crops(services)


def tidy(services: Services) -> None:
    sweep(services)
    retag(services)
