"""The public interface, the same for a graph in a folder and one behind a URL."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self, TypeVar

from aspectkg.attributes import Collections
from aspectkg.browsing import Browsing
from aspectkg.classifying_api import Classifying
from aspectkg.curating import ASPECTS_PER_IMAGE, Assignment, CorrectionPage
from aspectkg.domain import (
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
)
from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError
from aspectkg.formats.coco_files import with_pictures
from aspectkg.formats.image_pairs import with_folders
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.jobs import (
    ACTIVE,
    EXAMPLES_PER_STUDY,
    FineTuning,
    Job,
    JobItemPage,
    JobPage,
    JobRequest,
    Learner,
    StudyTask,
)
from aspectkg.linking import (
    ASPECTS_PER_ANSWER,
    IMAGES_PER_ASPECT,
    AnnotateRequest,
    Annotation,
    Depth,
    Failure,
    Linking,
    LinkRequest,
    Ranking,
)
from aspectkg.names import format_path
from aspectkg.objects import Objects
from aspectkg.similarity import Comparing
from aspectkg.sources import Source, absolute, is_on_the_web, listed
from aspectkg.stored import Stored
from aspectkg.vectors import ImageVectors

T = TypeVar("T")

PAGE_SIZE = 100
MAX_PAGE_SIZE = 10_000
SEARCH_SIZE = 10
MAX_SEARCH_DEPTH = 10_000
THUMBNAIL_SIZE = 320
MAX_BATCH_SIZE = 1000
MAX_BATCH_CHARS = 1_000_000

AspectName = str | Sequence[str]
"""An id, a path as `Geography/Rivers` or as a list, or a heading that the entity has once."""
Names = str | Sequence[str]
"""One name, or several of which any may match."""
OnProgress = Callable[[Job], None]


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def aspect_text(aspect: AspectName | None) -> str:
    return aspect if isinstance(aspect, str) else format_path(aspect or ())


def require_one_query(
    text: str | None, image: bytes | None, objects: str | None
) -> str | bytes | None:
    if text is None and image is None and objects is not None:
        return None
    if text is not None and image is None:
        return text
    if image is not None and text is None:
        return image
    raise InvalidInputError("Search by either a text or an image, or by objects alone.")


def _only(results: Sequence[T | Failure]) -> T:
    if isinstance(results[0], Failure):
        raise results[0].error.to_exception()
    return results[0]


class Graph(Comparing, Objects, Browsing, Collections, Classifying, Stored, ABC):
    """An entity is named by its id, title or an alias, regardless of case and underscores."""

    @abstractmethod
    def entities(
        self, query: str = "", *, types: Names = (), limit: int = PAGE_SIZE, offset: int = 0
    ) -> EntityPage:
        """Entities in order of name; with `query`, those with a name that contains it."""

    @abstractmethod
    def entity(self, entity: str) -> EntityDetail: ...

    @abstractmethod
    def aspects(self, entity: str) -> AspectList: ...

    @abstractmethod
    def aspect(self, entity: str, aspect: AspectName) -> AspectDetail: ...

    @abstractmethod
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
        """The images of an entity, or of one aspect and those beneath it, the fittest first.

        With `text`, a phrase or a sentence, they are ranked by that. `objects` keeps those that
        contain, say, "two people and a horse".
        """

    @abstractmethod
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
        """The images most like a text, or like the bytes of an image file.

        An image's best hits are ordered by `similarity` or, without `rerank`, by plain cosine.
        `objects` is as for `images`, and may stand alone.
        """

    @abstractmethod
    def link_many(self, requests: Sequence[LinkRequest]) -> list[Linking[Image] | Failure]:
        """`link` for a batch. A bad request gets a failure in its place."""

    @abstractmethod
    def annotate_many(
        self, requests: Sequence[AnnotateRequest]
    ) -> list[Annotation[Image] | Failure]: ...

    @abstractmethod
    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]:
        """Ranks the candidates of eal-dataset-2020 records, whose entities the graph may lack."""

    @abstractmethod
    def image(self, image_id: str) -> Image: ...

    @abstractmethod
    def image_bytes(self, image_id: str) -> bytes:
        """The file as it was harvested."""

    @abstractmethod
    def thumbnail(self, image_id: str, size: int = THUMBNAIL_SIZE) -> bytes:
        """An upright JPEG whose longer side is at most `size`."""

    @abstractmethod
    def embed(self, images: Sequence[bytes]) -> ImageVectors:
        """Vectors of image files in this graph's space. Stores nothing."""

    @abstractmethod
    def review(
        self, entity: str, image_id: str, verdict: Verdict | None, aspect: AspectName | None = None
    ) -> Decision:
        """Accepts or rejects an image for an entity or aspect. This outlives every rebuild."""

    @abstractmethod
    def assign(
        self,
        entity: str,
        images: Sequence[bytes],
        *,
        types: Names = (),
        limit: int = ASPECTS_PER_IMAGE,
        best_guess: bool = False,
    ) -> list[Assignment | Failure]:
        """The aspects that new image files show. Stores nothing.

        An entity with no aspects, or one that the graph lacks, gets those of its `types`.
        """

    @abstractmethod
    def corrections(
        self, entity: str | None = None, *, limit: int = PAGE_SIZE, offset: int = 0
    ) -> CorrectionPage:
        """The searched images that are hidden or moved, and that no person has ruled on."""

    @abstractmethod
    def move(
        self, entity: str, image_id: str, to: AspectName, aspect: AspectName | None = None
    ) -> Decision:
        """Accepts an image for the aspect `to`, and rejects it for `aspect`, or all others."""

    @abstractmethod
    def remove(self, entity: str) -> Removal:
        """Deletes an entity and what only it used."""

    @abstractmethod
    def remove_image(self, image_id: str) -> Takedown:
        """Purges an image, and blocks it in any size or encoding from every later build."""

    @abstractmethod
    def stats(self) -> Stats: ...

    @abstractmethod
    def submit(self, request: JobRequest) -> Job:
        """Starts a job and returns at once."""

    @abstractmethod
    def submit_retry(self, job_id: str) -> Job: ...

    @abstractmethod
    def upload(self, name: str, data: bytes) -> str:
        """Keeps a source file, or a `.zip` of sources, for one build. Returns `JobRequest.upload`.

        Records replace those that were uploaded under the same name.
        """

    @abstractmethod
    def estimate(self, request: WebRequest) -> Estimate:
        """The requests and time that a harvest would take. Stores and downloads nothing."""

    @abstractmethod
    def job(self, job_id: str) -> Job: ...

    @abstractmethod
    def jobs(self, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobPage:
        """Jobs, newest first."""

    @abstractmethod
    def job_items(self, job_id: str, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobItemPage: ...

    @abstractmethod
    def cancel(self, job_id: str) -> Job:
        """Stops a job at its next step. What it has stored stays."""

    @abstractmethod
    def close(self) -> None: ...

    def link(
        self,
        entity: str,
        text: str,
        *,
        mention: str | None = None,
        mention_start: int | None = None,
        depth: Depth = "top",
        limit: int = ASPECTS_PER_ANSWER,
        images: int = IMAGES_PER_ASPECT,
        best_guess: bool = False,
    ) -> Linking[Image]:
        """The aspects of an entity that a text may be about. `LinkRequest` explains the options."""
        request = LinkRequest(
            entity=entity,
            text=text,
            mention=mention,
            mention_start=mention_start,
            depth=depth,
            limit=limit,
            images=images,
            best_guess=best_guess,
        )
        return _only(self.link_many([request]))

    def annotate(
        self, text: str, *, depth: Depth = "top", images: int = IMAGES_PER_ASPECT
    ) -> Annotation[Image]:
        """Each mention of the graph's entities in a text, with the aspect meant."""
        return _only(self.annotate_many([AnnotateRequest(text=text, depth=depth, images=images)]))

    def build(
        self,
        sources: Source | Iterable[Source] = (),
        *,
        web: WebRequest | None = None,
        offline: bool = False,
        refresh: bool = False,
        correct: bool = True,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Adds articles and their images. Bad items are listed in the result, never raised.

        A source that is no path is a title, id or URL, harvested with the options in `web`.
        """
        given = listed(sources)
        local = given if offline else [source for source in given if not is_on_the_web(source)]
        web = (web or WebRequest()).naming(() if offline else given)
        request = JobRequest(
            kind="build",
            sources=absolute(local),
            web=web if web.entities or web.types or refresh else None,
            offline=offline,
            refresh=refresh,
            correct=correct,
        )
        return self._run(request, on_progress)

    def correct(
        self,
        entities: Names = (),
        *,
        dry_run: bool = False,
        undo: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Hides or moves searched images that don't belong. The job's items give the reasons."""
        request = JobRequest(kind="correct", entities=as_list(entities), dry_run=dry_run, undo=undo)
        return self._run(request, on_progress)

    def save_assigned(
        self,
        entity: str,
        files: Source | Iterable[Source],
        *,
        types: Names = (),
        best_guess: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Adds pictures to the graph, each in the aspect that `assign` puts first."""
        request = JobRequest(
            kind="assign",
            sources=absolute(files),
            entities=[entity],
            types=as_list(types),
            best_guess=best_guess,
        )
        return self._run(request, on_progress)

    def detect(
        self,
        entities: Names = (),
        *,
        imports: Source | Iterable[Source] = (),
        min_confidence: float | None = None,
        refresh: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Stores the objects in the images that the detector has yet to look at.

        `imports` are COCO files to store instead, and folders with the pictures that they name.
        """
        request = JobRequest(
            kind="detect",
            entities=as_list(entities),
            sources=absolute(imports),
            min_confidence=min_confidence,
            refresh=refresh,
        )
        return self._run(request, on_progress)

    def _with_files(self, request: JobRequest) -> JobRequest:
        """A graph on another machine is sent the files."""
        return request

    def retry(self, job_id: str, *, on_progress: OnProgress | None = None) -> Job:
        """Runs a new job for only what failed in an earlier one."""
        return self._own(self.submit_retry(job_id), on_progress)

    def index(self, *, on_progress: OnProgress | None = None) -> Job:
        """Prepares every entity for linking now, and not at its first use."""
        return self._run(JobRequest(kind="index"), on_progress)

    def train(
        self,
        datasets: Source | Iterable[Source] = (),
        *,
        task: StudyTask = "linking",
        learners: Sequence[Learner] = (),
        limit: int = EXAMPLES_PER_STUDY,
        fine_tuning: FineTuning | None = None,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Fits a model to these files or the graph, and adopts it if it wins."""
        request = JobRequest(
            kind="train",
            task=task,
            sources=(with_pictures if task == "objects" else list)(absolute(datasets)),
            learners=list(learners),
            limit=limit,
            fine_tuning=fine_tuning,
        )
        return self._run(request, on_progress)

    def evaluate(
        self,
        datasets: Source | Iterable[Source] = (),
        *,
        task: StudyTask = "linking",
        learners: Sequence[Learner] = (),
        word_vectors: Source | None = None,
        limit: int = EXAMPLES_PER_STUDY,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Scores a model beside the paper's method. The tables are in the job's `report`."""
        sources = absolute(datasets)
        if task == "objects" and len(sources) == 1:  # A second file has results to score.
            sources = with_pictures(sources)
        request = JobRequest(
            kind="evaluate",
            task=task,
            sources=with_folders(sources) if task == "similarity" else sources,
            learners=list(learners),
            word_vectors=absolute(word_vectors or "")[0],
            limit=limit,
        )
        return self._run(request, on_progress)

    def check(self, *, repair: bool = False, on_progress: OnProgress | None = None) -> Job:
        """Verifies SQL, vectors and files against each other."""
        return self._run(JobRequest(kind="check", repair=repair), on_progress)

    def reembed(self, *, on_progress: OnProgress | None = None) -> Job:
        """Changes the graph over to the model in the settings, from the stored bytes."""
        return self._run(JobRequest(kind="reembed"), on_progress)

    def iter_entities(self, query: str = "", *, types: Names = ()) -> Iterator[Entity]:
        offset: int | None = 0
        while offset is not None:
            page = self.entities(query, types=types, limit=MAX_PAGE_SIZE, offset=offset)
            yield from page.entities
            offset = page.next_offset

    def iter_images(
        self,
        entity: str,
        aspect: AspectName | None = None,
        *,
        licences: Names = (),
        text: str | None = None,
        duplicates: bool = True,
        objects: str | None = None,
    ) -> Iterator[Image]:
        """Every image, and so by default the near duplicates too."""
        offset: int | None = 0
        while offset is not None:
            page = self.images(
                entity,
                aspect,
                licences=licences,
                limit=MAX_PAGE_SIZE,
                offset=offset,
                text=text,
                duplicates=duplicates,
                objects=objects,
            )
            yield from page.images
            offset = page.next_offset

    def follow(self, job_id: str, *, on_progress: OnProgress | None = None) -> Job:
        """Waits for a job to end, and raises the error of one that failed."""
        job, pause = self.job(job_id), 0.01
        while job.status in ACTIVE:
            time.sleep(pause)
            pause = min(pause * 1.2, 0.2)
            job = self.job(job_id)
            if on_progress:
                on_progress(job)
        if job.error:
            raise job.error.to_exception()
        return job

    def _run(self, request: JobRequest, on_progress: OnProgress | None) -> Job:
        return self._own(self.submit(self._with_files(request)), on_progress)

    def _own(self, job: Job, on_progress: OnProgress | None) -> Job:
        try:
            return self.follow(job.id, on_progress=on_progress)
        except KeyboardInterrupt:
            self.cancel(job.id)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
