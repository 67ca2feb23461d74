"""The services' interfaces: typed, synchronous, batched, and free of any transport."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from aspectkg.articles import Article, Harvest, Retry, Section
from aspectkg.attributes import AttributeStore
from aspectkg.browsing import DoubtPage, Facets
from aspectkg.classifying_api import RecordClassifier
from aspectkg.curating import Assignment, Correction, CorrectionPage, Rated, Subject
from aspectkg.detecting import Detector
from aspectkg.domain import (
    Aspect,
    Decision,
    Entity,
    EntityDetail,
    EntityPage,
    LinkedImage,
    Name,
    Stats,
)
from aspectkg.eal_dataset import Example
from aspectkg.errors import ErrorInfo, IncompatibleGraphError, NotFoundError
from aspectkg.filters import TagFilter
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.jobs import (
    Job,
    JobCounts,
    JobItem,
    JobItemPage,
    JobPage,
    JobRequest,
    JobStatus,
    Report,
)
from aspectkg.linking import AnnotateRequest, Annotation, Failure, Linking, LinkRequest, Ranking
from aspectkg.objects import InstanceStore, ObjectFinder
from aspectkg.pictures import Likeness
from aspectkg.settings import Settings
from aspectkg.similarity import Comparer
from aspectkg.tasks import Backlog, Embedding, Lease, Queue, Task
from aspectkg.vectors import IMAGES, Hit, ImageInfo, ImageVectors, Space, Vectors

if TYPE_CHECKING:
    from aspectkg.blobs import BlobStore

Chore = Literal["retag", "sweep", "uncrop"]
"""Work that a change to SQL leaves for the other stores, recorded in the same transaction."""
Correcting = Literal["keep", "apply", "insist", "try"]
"""Whether new ratings leave the corrections as they are, replace all that were not undone, replace
all, or only say what the last would do."""


class Crawler(Protocol):
    def read(self, source: str, offline: bool) -> Iterator[Harvest]:
        """Streams a source's articles in a fixed order, with their pictures in the blob store.

        Bad input is yielded as a problem, never raised. A source that gives no article at all
        yields a problem of kind `source`.
        """

    def read_upload(self, upload: str, sources: Sequence[str]) -> Iterator[Harvest]:
        """The same for these paths within an upload, or for all of it."""

    def read_collection(self, request: JobRequest) -> Iterator[Harvest]:
        """The same for the files of a request with a mapping, which are read together."""

    def harvest(self, request: WebRequest) -> Iterator[Harvest]:
        """The same for the live web. What the graph already has is checked, not fetched again."""

    def estimate(self, request: WebRequest) -> Estimate: ...

    def synset_properties(self, contact: str) -> dict[str, list[str]]:
        """For each WordNet noun, a property's id for each statement of its Wikidata items."""


class Harvested(Protocol):
    """What the crawler needs to know of the graph."""

    def stored_article(self, site: str, title: str) -> Article | None:
        """The stored version of a wiki's page, with its placements."""

    def parsed_from(self, source_digest: str) -> Article | None:
        """The stored article that was parsed from this source, abridged."""

    def downloads(self, keys: Sequence[str]) -> dict[str, str]:
        """The image id for each `Placement.download` that the graph has."""

    def blocked(self, files: Sequence[str]) -> list[str]:
        """Those `Placement.file` names whose picture has been taken down."""


class Embedder(Protocol):
    def models(self) -> dict[str, str]:
        """The model's identity for each vector space, by the space's name. Loads nothing."""

    def embed_images(self, images: Sequence[bytes]) -> ImageVectors:
        """Embeds image files. One that can't be read is reported and costs the others nothing."""

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """Embeds texts into the images' space. A long one is chunked and averaged, never cut."""

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """Embeds texts with the sentence encoder. A long one is chunked and averaged, never cut."""

    def embed_words(self, words: Sequence[str]) -> Vectors:
        """Each word's mean row in the sentence encoder's input table, at unit length."""


class VectorStore(Protocol):
    """Vectors by hexadecimal id. Every write is on disk when it returns."""

    def upsert(self, space: Space, ids: Sequence[str], vectors: Vectors) -> None:
        """Stores vectors with no tags, and creates the space's collection if need be."""

    def set_tags(self, space: Space, tags: Mapping[str, Sequence[str]]) -> None:
        """Replaces the tags of those ids that have a vector."""

    def delete(self, space: Space, ids: Sequence[str]) -> None: ...

    def search(self, space: Space, query: Vectors, wanted: TagFilter, limit: int) -> list[Hit]: ...

    def get(self, space: Space, ids: Sequence[str]) -> dict[str, Vectors]:
        """The vectors of those ids that have one."""

    def entries(self, space: Space) -> Iterator[tuple[str, list[str]]]:
        """Every id with its tags."""

    def collections(self) -> list[str]: ...

    def drop(self, collection: str) -> None: ...


class Metadata(Harvested, Protocol):
    """The graph in SQL, which is the source of truth. Each call is one transaction."""

    def spaces(self) -> dict[str, Space]: ...

    def set_space(self, space: Space) -> None: ...

    def images_to_embed(self, job_id: str, articles: Sequence[Article], /) -> list[str]:
        """The images that the graph lacks, of those articles that `put_articles` would take."""

    def put_images(self, images: Mapping[str, ImageInfo], /) -> None:
        """Records images whose bytes and vectors are stored. They stay unseen until linked."""

    def put_articles(self, job_id: str, articles: Sequence[Article], /) -> None:
        """Stores each article that is news, in place of its old version, and notes the outcome.

        An abridged one is only reported.
        """

    def remove_entity(self, entity_id: str) -> int:
        """Returns how many images only this entity used."""

    def take_down(self, image_id: str, likeness: Likeness | None) -> list[str]:
        """Drops an image and blocks it. Returns the entities that had it."""

    def has_image(self, image_id: str) -> bool: ...

    def blocked_images(self) -> dict[str, Likeness | None]: ...

    def live_requests(self) -> list[WebRequest]:
        """Requests that would harvest again all that came from the web."""

    def stats(self) -> Stats: ...

    def decide(self, decision: Decision) -> None: ...

    def find_entity(self, name: str, suggest: bool = True) -> Entity:
        """Looks up an id, title or alias. Errors list the candidates or the nearest names."""

    def entity(self, entity_id: str) -> EntityDetail: ...

    def entities(self, query: str, types: Sequence[str], limit: int, offset: int) -> EntityPage: ...

    def aspects(self, entity_id: str) -> list[Aspect]: ...

    def articles(self, entity_id: str) -> list[Article]:
        """An entity's articles, the main one first, with their text and links but no pictures."""

    def versions(self, entity_ids: Sequence[str] | None) -> dict[str, str]:
        """A token for each of these entities, or for all, that changes with its text or images."""

    def names(self) -> list[Name]:
        """The titles, aliases and redirects of every entity that is no disambiguation page."""

    def names_version(self) -> str | None: ...

    def model(self, name: str) -> str | None:
        """The blob store's key for an adopted model, or the name of the next image model."""

    def set_model(self, name: str, key: str) -> None: ...

    def aspect_text(self, entity_id: str, aspect_id: str) -> str: ...

    def entity_images(self, entity_id: str, aspect_id: str = "") -> list[LinkedImage]:
        """An entity's images, or an aspect's, in reading order, with their links to the entity."""

    def images(self, ids: Sequence[str]) -> list[LinkedImage]:
        """Those of the images that are linked, with all their links."""

    def image_ids(
        self, unused_only: bool = False, after: str = "", limit: int | None = None
    ) -> list[str]:
        """In order."""

    def known_images(self, ids: Sequence[str]) -> list[str]:
        """Those that the graph lists, whether or not they are linked."""

    def forget_images(self, ids: Sequence[str]) -> None:
        """Drops images whose bytes are lost, so that the next build of their articles adds them."""

    def add_chores(self, kind: Chore, ids: Sequence[str]) -> None: ...

    def chores(self, kind: Chore, limit: int | None) -> dict[int, str]:
        """Image ids by ticket or, to uncrop, instance ids."""

    def finish_chores(self, tickets: Sequence[int]) -> int:
        """Returns how many were still open."""

    def drop_unused_images(self, ids: Sequence[str]) -> list[str]:
        """Returns those that nothing uses, whose bytes and vectors may now be deleted."""


class Curation(Protocol):
    """What the retrieval model reads from SQL and writes to it."""

    def unrated(self, rater: str, to_correct: bool) -> list[str]:
        """The entities with images to compare that have changed, or that another model rated.

        With `to_correct`, also those whose searched images were rated and left as they were.
        """

    def illustrated(self, searched_only: bool = False) -> list[str]:
        """The entities with an image in an aspect, or with a searched image."""

    def uncorrected_images(self, entity_id: str) -> list[LinkedImage]: ...

    def put_ratings(self, rated: Rated, rater: str, correcting: Correcting) -> list[Correction]:
        """Returns the corrections that are then in force."""

    def undo_corrections(self, entity_id: str) -> list[Correction]: ...

    def corrections(self, entity_id: str | None, limit: int, offset: int) -> CorrectionPage: ...

    def doubts(self, entity_id: str | None, below: float, limit: int, offset: int) -> DoubtPage: ...

    def facets(self) -> Facets: ...

    def hidden_image(self, image_id: str) -> LinkedImage | None:
        """An image with the links that it would have but for corrections."""

    def has_own_aspects(self, entity_id: str) -> bool: ...

    def vocabulary(self, types: Sequence[str], limit: int) -> dict[str, int]:
        """The commonest top-level headings among entities of these types, or of any."""

    def put_assigned(self, job_id: str, subject: Subject, sections: Sequence[Section]) -> None:
        """Adds these sections' images to an entity, and creates it if need be."""


class Studying(Protocol):
    def study(self, job_id: str, request: JobRequest) -> Report:
        """Trains or evaluates."""


class Retriever(Studying, Protocol):
    def rater(self) -> str:
        """Names the model in use."""

    def rate(self, entity_id: str) -> Rated: ...

    def rank_images(self, entity_id: str, text: str) -> list[Hit]:
        """A score for each of an entity's images."""

    def assign(
        self, subject: Subject, images: Vectors, limit: int, best_guess: bool
    ) -> list[Assignment]: ...


class JobStore(Protocol):
    def create(self, request: JobRequest) -> Job: ...

    def get(self, job_id: str) -> Job: ...

    def page(self, limit: int, offset: int) -> JobPage: ...

    def items(self, job_id: str, limit: int, offset: int) -> JobItemPage: ...

    def record(
        self, job_id: str, items: Sequence[JobItem] = (), counts: JobCounts | None = None
    ) -> None:
        """Adds to a job's items and counts. Raises `JobEndedError` if it should not go on."""

    def failures(self, job_id: str) -> list[Retry]: ...

    def set_report(self, job_id: str, report: Report) -> None: ...

    def set_status(self, job_id: str, status: JobStatus, error: ErrorInfo | None = None) -> None:
        """Does nothing to a job that has ended."""

    def uploads_in_use(self) -> list[str]: ...


class TaskStore(Protocol):
    """A task is held on a lease. One whose lease runs out is due again."""

    def submit(self, request: JobRequest) -> Job:
        """Creates a job and the task of running it."""

    def add_embedding(self, job_id: str, embedding: Embedding) -> int: ...

    def add_tidy(self) -> None: ...

    def is_open(self, task_id: int) -> bool: ...

    def claim(self, queue: Queue, seconds: float) -> Task | None:
        """The oldest task that is due. One that has used up its attempts fails its job."""

    def renew(self, lease: Lease, seconds: float) -> bool: ...

    def finish(self, lease: Lease, error: ErrorInfo | None) -> None:
        """An error fails the task's job."""

    def give_back(self, lease: Lease, error: ErrorInfo | None) -> None:
        """With an error the attempt counts, and the next one waits."""

    def backlog(self, queue: Queue) -> Backlog: ...


class Linker(Studying, Protocol):
    def link(self, requests: Sequence[LinkRequest]) -> list[Linking[Hit] | Failure]:
        """Each request names its entity by id."""

    def annotate(self, requests: Sequence[AnnotateRequest]) -> list[Annotation[Hit]]: ...

    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]: ...

    def unprepared(self) -> list[str]:
        """The entities whose first link would have to wait for their passages to be embedded."""

    def prepare(self, entity_id: str, briefly: bool) -> bool:
        """Returns whether the entity is ready. `briefly` takes only a short step towards that."""


class Pipeline(Protocol):
    def submit(self, request: JobRequest) -> Job: ...

    def end_lost_jobs(self) -> None:
        """Marks as interrupted the jobs that nothing is running any more."""

    def remove(self, entity_id: str) -> int:
        """Removes an entity from all three stores. Returns how many images went with it."""

    def take_down(self, image_id: str) -> list[str]:
        """Purges an image from all three stores at once. Returns the entities that had it."""

    def retag(self) -> None:
        """Brings the vectors' tags up to date with SQL."""


@dataclass(frozen=True)
class Services:
    crawler: Crawler
    embedder: Embedder
    vectors: VectorStore
    metadata: Metadata
    jobs: JobStore
    linker: Linker
    curation: Curation
    retriever: Retriever
    comparer: Comparer
    detector: Detector
    instances: InstanceStore
    object_finder: ObjectFinder
    attributes: AttributeStore
    record_classifier: RecordClassifier
    blobs: "BlobStore"
    settings: Settings

    def space(self, name: str) -> Space:
        """The space that the embedder fills. Refuses a graph made with another model."""
        space = Space(name=name, model=self.embedder.models()[name])
        require_model(self.metadata.spaces().get(name), space.model)
        return space

    def subject(self, name: str, types: Sequence[str]) -> Subject:
        """With types, a name that the graph lacks is a new entity, and not a mistake."""
        try:
            entity = self.metadata.find_entity(name)
        except NotFoundError as error:
            if types:
                return Subject(name=name, types=list(types))
            hint = " If it is a new one, give its type."
            raise NotFoundError(f"{error}{hint}", error.candidates) from None
        return Subject(id=entity.id, name=entity.name, types=list(types) or entity.types)


def require_model(stored: Space | None, model: str) -> None:
    if stored and stored.model != model:
        command = "reembed" if stored.name == IMAGES else "index"
        raise IncompatibleGraphError(
            f"This graph's {stored.name} were embedded with {stored.model}, not {model}. "
            f"Use that model, or change over with `aspectkg {command}` while no server runs."
        )
