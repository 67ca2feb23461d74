"""What a person who browses a graph starts from: its filters, and the links to review."""

from abc import ABC, abstractmethod

from pydantic import BaseModel

from aspectkg.curating import Action
from aspectkg.domain import Credit, Page

DOUBTS_PER_PAGE = 100
DOUBTFUL_BELOW = 0.5
"""No editor's link scores less."""


class Facets(BaseModel):
    types: dict[str, int]
    """How many entities have each."""
    licences: dict[str, int]
    """How many images were found with each."""


class Doubt(Credit):
    """A searched link that no person has ruled on, and that is corrected or scores low."""

    entity_id: str
    entity_name: str
    image_id: str
    aspect_id: str
    path: list[str]
    """Where the search put the image."""
    query: str
    score: float
    action: Action | None
    """The correction in force, if any."""
    target_id: str
    target: list[str]
    """Where it is moved to."""
    reason: str
    accepted_in: list[str]
    """The ids of the entity's aspects in which a person has accepted this image."""
    rejected_in: list[str]


class DoubtPage(Page):
    doubts: list[Doubt]


class Browsing(ABC):
    """The part of `Graph` that lists what there is to filter by and to review."""

    @abstractmethod
    def facets(self) -> Facets:
        """The graph's types and licences, with their counts."""

    @abstractmethod
    def doubts(
        self,
        entity: str | None = None,
        *,
        below: float = DOUBTFUL_BELOW,
        limit: int = DOUBTS_PER_PAGE,
        offset: int = 0,
    ) -> DoubtPage:
        """By entity: its corrections, then its searched links that score less than `below`."""
