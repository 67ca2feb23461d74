"""What linking is asked and answers."""

from collections.abc import Callable, Sequence
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from aspectkg.domain import Displayed, Image
from aspectkg.errors import ErrorInfo
from aspectkg.vectors import Hit

Depth = Literal["top", "deepest"]
ASPECTS_PER_ANSWER = 20
IMAGES_PER_ASPECT = 5

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Picture = TypeVar("Picture", Hit, Image)
"""The linker names images by id, and the gateway fills them in."""


class AnnotateRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    depth: Depth = "top"
    """`deepest` goes down to a subsection while that holds most of its parent's probability."""
    images: int = IMAGES_PER_ASPECT
    """How many pictures to give with each aspect."""


class LinkRequest(AnnotateRequest):
    entity: str
    mention: str | None = None
    """The words of the text that refer to the entity, such as a link's."""
    mention_start: int | None = None
    """Where the mention begins, if it occurs more than once."""
    limit: int = ASPECTS_PER_ANSWER
    best_guess: bool = False
    """Rank the aspects even when the text fits none."""


class Evidence(BaseModel):
    passage: str
    """The aspect's text that is most like the context."""
    path: list[str]
    """The section that has the passage."""
    contributions: dict[str, float]
    """What each kind of feature adds to that section's log-odds, against an average section."""


class LinkedAspect(BaseModel, Generic[Picture]):
    id: str
    path: list[str]
    probability: float
    images: list[Picture]
    evidence: Evidence


class Linking(Displayed, Generic[Picture]):
    entity_id: str
    entity_name: str
    aspects: list[LinkedAspect[Picture]]
    """The likeliest first. Empty when the text fits none."""
    no_aspect: bool
    no_aspect_probability: float
    """With the probabilities of all top-level aspects, it sums to 1."""


class Mention(BaseModel, Generic[Picture]):
    start: int
    end: int
    """`text[start:end]`, counted in Unicode code points."""
    text: str
    entity_id: str
    entity_name: str
    aspect: LinkedAspect[Picture] | None
    images: list[Picture]
    """The aspect's or, when no aspect fits, the entity's own."""


class Annotation(Displayed, Generic[Picture]):
    mentions: list[Mention[Picture]]


class Failure(BaseModel):
    """The body of an error, which also stands in a batch for an item that has no answer."""

    error: ErrorInfo


class Ranking(BaseModel):
    """The candidates of one eal-dataset-2020 record, the likeliest first."""

    id: str
    aspects: list[Hit]


def answer_valid(
    items: Sequence[Item | Failure], answer: Callable[[list[Item]], Sequence[Answer]]
) -> list[Answer | Failure]:
    """Answers a batch's good items together, and keeps the failures in their places."""
    good = [item for item in items if not isinstance(item, Failure)]
    answers = iter(answer(good) if good else ())
    return [item if isinstance(item, Failure) else next(answers) for item in items]
