"""The public interface, the same for a graph in a folder and one behind a URL."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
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
from aspectkg.job_api import Jobs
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
from aspectkg.names import Names, format_path
from aspectkg.objects import Objects
from aspectkg.similarity import Comparing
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


class Graph(Comparing, Objects, Browsing, Collections, Classifying, Stored, Jobs, ABC):
    """An entity is named by its id, title or an alias, regardless of case and underscores."""

    calls_at_once = 8
    """How many threads are worth giving to a long run of small calls."""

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
