"""How alike two images are: the types, the services' interfaces and the public API."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

from aspectkg.domain import Image, Page
from aspectkg.jobs import JobRequest, Report
from aspectkg.vectors import ImageVectors, Vectors

Measure = Literal[
    "concepts",
    "cosine",
    "pixels",
    "probabilities",
    "log",
    "projection",
    "combined",
    "wikidata-projection",
    "wikidata-combined",
]
SIMILAR_IMAGES = 10
IMAGENET_CLASSES = 1000


class SharedConcept(BaseModel):
    id: str
    """A WordNet 3.0 synset, as `n02121620`."""
    name: str
    share: float
    """What it adds to the score."""


class Comparison(BaseModel):
    score: float
    """1 for the same picture, and about 0 for unrelated ones."""
    concepts: list[SharedConcept] = []
    """What the two have most in common. Only the measure `concepts` gives them."""


class SimilarImage(Image):
    concepts: list[SharedConcept]


class SimilarPage(Page):
    images: list[SimilarImage]


class PropertyCounts(BaseModel):
    """The size of the property matrix."""

    classes: int
    properties: int


class Classifier(Protocol):
    def classify_images(self, images: Sequence[bytes]) -> ImageVectors:
        """The logarithm of each ImageNet class's probability, in the order of their synsets."""


class Comparer(Protocol):
    def signatures(self, images: Sequence[bytes], measure: Measure) -> ImageVectors: ...

    def similarity(self, first: bytes, second: bytes, measure: Measure) -> Comparison: ...

    def compare_stored(
        self, query: Vectors, ids: Sequence[str], explain: bool
    ) -> dict[str, Comparison]:
        """An image's vector against those of the stored images that have one."""

    def keep_properties(self, properties: Mapping[str, Sequence[str]]) -> PropertyCounts:
        """Caches the Wikidata properties that each synset's items use."""

    def study(self, job_id: str, request: JobRequest) -> Report: ...


class Comparing(ABC):
    """The part of `Graph` that compares images."""

    @abstractmethod
    def similarity(self, first: bytes, second: bytes, measure: Measure = "concepts") -> Comparison:
        """How alike two image files are, and why. Stores nothing."""

    @abstractmethod
    def signatures(self, images: Sequence[bytes], measure: Measure = "concepts") -> ImageVectors:
        """A vector for each image file. The dot product of any two is their `similarity`."""

    @abstractmethod
    def similar(
        self, image_id: str, *, limit: int = SIMILAR_IMAGES, offset: int = 0
    ) -> SimilarPage:
        """The other images that are most like a stored one, with the concepts that they share."""

    @abstractmethod
    def fetch_properties(self, contact: str = "") -> PropertyCounts:
        """Asks Wikidata for the matrix that the `wikidata-` measures need, and caches it."""
