"""What only exports read: images' stored vectors, and an entity's text with its links."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from aspectkg.articles import Section
from aspectkg.vectors import Vectors


@dataclass(frozen=True)
class StoredVectors:
    model: str
    image_ids: list[str]
    """Those of the images asked for that the graph shows and has a vector of."""
    vectors: Vectors
    """One row for each of them."""


class ArticleText(BaseModel):
    site: str
    language: str
    title: str
    url: str
    sections: list[Section]
    """The lead first, in reading order, without their images."""


class EntityText(BaseModel):
    entity_id: str
    names: list[str]
    """The title, aliases and redirects, by which links may name the entity."""
    articles: list[ArticleText]
    """The main one first."""


class Stored(ABC):
    """The part of `Graph` that hands out what it holds, with no model."""

    @abstractmethod
    def image_vectors(self, image_ids: Sequence[str]) -> StoredVectors:
        """The stored vectors of up to 1,000 images."""

    @abstractmethod
    def sections(self, entity: str) -> EntityText:
        """The text of an entity's articles, with its links to other articles."""
