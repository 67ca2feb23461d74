"""What the retrieval model says of images: ratings, corrections and assignments."""

from typing import Literal

from pydantic import BaseModel

from aspectkg.domain import Page

ASPECTS_PER_IMAGE = 3
Action = Literal["hide", "move"]


class Rating(BaseModel):
    """Of one image in one aspect of an entity."""

    aspect_id: str
    image_id: str
    score: float
    twin: str = ""
    """The same for near duplicates."""
    action: Action | None = None
    target: list[str] = []
    target_score: float = 0
    reason: str = ""


class Rated(BaseModel):
    entity_id: str
    version: str
    """The entity's, when it was read."""
    ratings: list[Rating]
    has_searched: bool
    unjudged: str = ""
    """Why its searched images could not be corrected."""


class Correction(BaseModel):
    entity_id: str
    entity_name: str
    image_id: str
    path: list[str]
    """Where the search put the image."""
    action: Action
    target: list[str]
    """Where it is moved to."""
    reason: str
    score: float


class CorrectionPage(Page):
    corrections: list[Correction]


class Subject(BaseModel):
    """An entity to assign images to, which the graph need not have."""

    id: str = ""
    name: str
    types: list[str] = []


class AspectScore(BaseModel):
    path: list[str]
    score: float
    """The probability, if the image belongs to the entity at all."""


class Assignment(BaseModel):
    aspects: list[AspectScore]
    """The likeliest first. Empty when the image fits none."""
    no_aspect: bool
    proposed: bool
    """The entity has no aspects, so these are from other entities of its type."""
