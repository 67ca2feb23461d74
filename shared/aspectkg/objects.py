"""Objects in the graph's images: the types, the services' interfaces and the public API."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

from aspectkg.detecting import Box, Detected, Mask
from aspectkg.domain import Page
from aspectkg.errors import ErrorInfo
from aspectkg.jobs import JobRequest, Report
from aspectkg.vectors import Hit

CROPS = "crops"
IMPORTED = "import"
CONFIDENT = 0.5
"""From here on, an instance counts as an object that its image contains."""
RELATED_INSTANCES = 10
IMAGES_PER_EXPORT = 100

Gap = Literal["same", "similar"]
Relation = Literal[
    "appearance",
    "same",
    "similar",
    "left_of",
    "right_of",
    "above",
    "below",
    "inside",
    "contains",
    "overlaps",
]


class Category(BaseModel):
    name: str
    wordnet: str
    """A WordNet 3.0 synset, as `n02374451`, or empty."""
    wikidata: str
    instances: int
    images: int


class CategoryList(BaseModel):
    categories: list[Category]
    """The one in most images first."""


class Companion(BaseModel):
    category: str
    images: int
    share: float


class Companions(BaseModel):
    """What else is in the images that contain a category."""

    category: str
    images: int
    """How many were looked at: all of them, or a random sample."""
    sampled: bool
    companions: list[Companion]


class Instance(BaseModel):
    id: str
    image_id: str
    category: str
    confidence: float
    box: Box
    mask: Mask | None = None
    crowd: bool = False


class RelatedInstance(Instance):
    """It comes without its mask."""

    score: float
    """The cosine of the crops, 1 less the gap in confidence, or else its own confidence."""


class RelatedPage(Page):
    instances: list[RelatedInstance]


class ImageObjects(BaseModel):
    image_id: str
    width: int
    height: int
    file_name: str = ""
    source: str = ""
    """The model that looked at the image, `import`, or empty if nothing has."""
    min_confidence: float = 0
    instances: list[Instance] = []


class ObjectsPage(BaseModel):
    images: list[ImageObjects]
    next_after: str | None
    """The `after` of the next page, or null on the last."""


class Need(BaseModel):
    """How many of a category an image must contain."""

    category: str
    least: int
    most: int | None = None


class ImageName(BaseModel):
    image_id: str
    file: str


class InstanceStore(Protocol):
    """Instances and categories in SQL. An image has those of one source."""

    def undetected(self, model: str, min_confidence: float) -> list[str]:
        """The images in use that have neither an import nor this model's instances."""

    def image_names(self) -> list[ImageName]: ...

    def put_objects(self, found: Sequence[ImageObjects]) -> None:
        """Replaces the instances of those images that the graph still has."""

    def objects_of(self, image_ids: Sequence[str]) -> list[ImageObjects]:
        """For each of these images that the graph has."""

    def examined(self, after: str, limit: int) -> list[str]:
        """The images that a source has looked at, in order of id."""

    def find_instances(self, ids: Sequence[str]) -> list[Instance]:
        """Without their masks."""

    def instance_ids(self) -> list[str]: ...

    def unembedded(self, collection: str) -> list[str]:
        """The images with an instance whose crop is not in this collection."""

    def note_embedded(self, ids: Sequence[str], collection: str) -> None: ...

    def category_names(self) -> list[str]: ...

    def category_counts(self) -> list[Category]: ...

    def companions_of(self, category: str) -> Companions: ...

    def containing(self, needs: Sequence[Need], limit: int) -> list[Hit]:
        """Images, by the confidence of the rarest category that they need."""

    def containing_among(self, needs: Sequence[Need], image_ids: Sequence[str]) -> list[Hit]: ...

    def near_in_confidence(self, instance: Instance, gap: Gap, limit: int) -> list[Instance]:
        """The nearest first."""


class ObjectFinder(Protocol):
    def enrich(self, job_id: str, request: JobRequest) -> None:
        """Detects the objects in the graph's images, or imports the request's files."""

    def fill_crops(self, job_id: str) -> None:
        """Embeds the crops that the image model has yet to, and changes over to that model."""

    def study(self, job_id: str, request: JobRequest) -> Report:
        """Scores the detector, or a results file, on a COCO data set."""


class Objects(ABC):
    """The part of `Graph` that knows the objects in images."""

    @abstractmethod
    def find_objects(
        self, images: Sequence[bytes], min_confidence: float = CONFIDENT
    ) -> list[Detected | ErrorInfo]:
        """The objects in image files. Stores nothing."""

    @abstractmethod
    def instances(self, image_id: str) -> ImageObjects:
        """The objects in one of the graph's images, the most confident first."""

    @abstractmethod
    def all_instances(self, *, after: str = "", limit: int = IMAGES_PER_EXPORT) -> ObjectsPage:
        """Every image that has been looked at for objects, in order of id."""

    @abstractmethod
    def related(
        self,
        instance_id: str,
        relation: Relation = "appearance",
        *,
        limit: int = RELATED_INSTANCES,
        offset: int = 0,
    ) -> RelatedPage:
        """The instances of its category that are like this one, or those so placed in its image."""

    @abstractmethod
    def categories(self) -> CategoryList:
        """The categories that the graph's images contain, with their counts."""

    @abstractmethod
    def companions(self, category: str) -> Companions:
        """The categories that occur in the same images as this one."""


def crop_tags(instances: Sequence[Instance]) -> Mapping[str, list[str]]:
    return {instance.id: [f"category:{instance.category}"] for instance in instances}
