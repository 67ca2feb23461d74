"""Long work: builds, checks, embedding, training and evaluation."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, PositiveInt, computed_field

from aspectkg.articles import Retry
from aspectkg.classifying import KnowledgeFiles, Scheme
from aspectkg.domain import Page
from aspectkg.errors import ErrorInfo
from aspectkg.harvesting import WebRequest
from aspectkg.mappings import FieldMapping, PropertyName, lowered

JobStatus = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
ACTIVE: tuple[JobStatus, ...] = ("queued", "running")
Learner = Literal["softmax", "coordinate-ascent", "lambdamart"]
StudyTask = Literal["linking", "retrieval", "similarity", "objects", "attributes"]
EXAMPLES_PER_STUDY = 10_000

Backbone = Literal["resnet18", "resnet50"]


class FineTuning(BaseModel):
    """How a Mask R-CNN is trained."""

    backbone: Backbone = "resnet50"
    pretrained: bool = True
    """The backbone starts from ImageNet weights."""
    dilation: int = Field(3, ge=1, le=8)
    """Of the feature pyramid's output convolutions. 1 is the usual Mask R-CNN."""
    epochs: int = Field(12, ge=1, le=1000)
    steps: int = Field(0, ge=0, le=10_000_000)
    """Unless 0, in place of `epochs`."""
    image_size: int = Field(800, ge=64, le=1600)
    """Pictures are resized to this on their shorter side."""
    learning_rate: float = Field(2e-4, gt=0, le=1)


class Filling(BaseModel):
    """Which values to predict for the records that lack them."""

    property: PropertyName
    scheme: Scheme
    collection: Annotated[str, AfterValidator(lowered)] = ""
    """Empty for all."""


class AttributeStudy(Filling):
    """In files, `property` is the column with the true values."""

    text_columns: list[str] = Field(["text"], min_length=1)


class JobRequest(BaseModel):
    kind: Literal[
        "build",
        "check",
        "reembed",
        "index",
        "train",
        "evaluate",
        "correct",
        "assign",
        "detect",
        "fill",
        "knowledge",
    ]
    sources: list[str] = []
    """What to build, or files of examples to train or evaluate on."""
    upload: str = Field("", pattern=r"^([0-9a-f]{16}-[0-9a-f]{16})?$")
    """With an upload's id, `sources` are paths within it; by default all of it."""
    web: WebRequest | None = None
    refresh: bool = False
    """Harvest again all that came from the web, or only `web.entities` of that."""
    offline: bool = False
    repair: bool = False
    learners: list[Learner] = []
    word_vectors: str = ""
    limit: PositiveInt = EXAMPLES_PER_STUDY
    task: StudyTask = "linking"
    """What to train or evaluate."""
    correct: bool = True
    """A build ends by correcting its searched images."""
    entities: list[str] = []
    """Those to correct or detect in, or the one to assign images to."""
    types: list[str] = []
    dry_run: bool = False
    undo: bool = False
    best_guess: bool = False
    fine_tuning: FineTuning | None = None
    min_confidence: float | None = Field(None, ge=0, le=1)
    """Of the instances to store: by default 0.5 to detect, and 0 to import `sources`."""
    mapping: FieldMapping | None = None
    """With it, a build's `sources` are a collection's files."""
    thesaurus: str = ""
    """SKOS, to which that collection's values are matched."""
    filling: Filling | None = None
    knowledge: KnowledgeFiles | None = None
    attribute: AttributeStudy | None = None
    """For the task `attributes`."""

    def files(self) -> list[str]:
        """Every path that it names."""
        knowledge = self.knowledge.paths().values() if self.knowledge else ()
        return [*self.sources, *knowledge, *filter(None, [self.thesaurus, self.word_vectors])]

    def renamed(self, rename: Callable[[str], str]) -> "JobRequest":
        return self.model_copy(
            update={
                "sources": list(map(rename, self.sources)),
                "thesaurus": self.thesaurus and rename(self.thesaurus),
                "knowledge": self.knowledge and self.knowledge.renamed(rename),
                "word_vectors": self.word_vectors and rename(self.word_vectors),
            }
        )


Row = dict[str, str | int | float]


class Table(BaseModel):
    title: str
    rows: list[Row]


class Report(BaseModel):
    """What training or an evaluation found."""

    tables: list[Table]
    notes: list[str]
    adopted: bool | None = None
    model: dict[str, Any] | None = None


class JobItem(BaseModel):
    """What became of one source, article or image, or what a check found."""

    kind: str
    item: str
    status: Literal[
        "added",
        "updated",
        "unchanged",
        "older",
        "duplicate",
        "problem",
        "withheld",
        "repaired",
        "hidden",
        "moved",
        "restored",
    ]
    reason: str = ""
    message: str = ""
    retry: Retry | None = None


class JobCounts(BaseModel):
    """Items by their status, images embedded or checked, entities worked on, and examples used."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    older: int = 0
    duplicate: int = 0
    problem: int = 0
    withheld: int = 0
    repaired: int = 0
    embedded: int = 0
    checked: int = 0
    prepared: int = 0
    examples: int = 0
    rated: int = 0
    hidden: int = 0
    moved: int = 0
    restored: int = 0
    examined: int = 0
    instances: int = 0
    classified: int = 0
    predicted: int = 0


class Job(BaseModel):
    id: str
    request: JobRequest
    status: JobStatus
    created_at: datetime
    finished_at: datetime | None
    counts: JobCounts
    error: ErrorInfo | None
    report: Report | None = None
    problems: list[JobItem] = []
    """A finished job's first problems, gravest first. Its items hold them all."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        """It finished, every source gave an article, and a check left nothing unrepaired."""
        if self.request.kind in ("check", "reembed"):
            return self.status == "done" and not self.counts.problem
        return self.status == "done" and all(p.kind != "source" for p in self.problems)


class JobPage(Page):
    jobs: list[Job]


class JobItemPage(Page):
    items: list[JobItem]
