"""What a graph holds and answers. These types are also the HTTP API's."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from aspectkg.vectors import ImageInfo

Verdict = Literal["accepted", "rejected"]


class Entity(BaseModel):
    id: str
    """Its Wikidata id when known, or a record's own id, or else `site:title`."""
    name: str
    language: str
    types: list[str]
    revision: int | None


class Name(BaseModel):
    entity_id: str
    name: str
    is_title: bool


class ArticleInfo(BaseModel):
    site: str
    language: str
    title: str
    url: str
    revision: int | None
    modified: datetime | None


class EntityDetail(Entity):
    aliases: list[str]
    text: str
    """The lead of its main article."""
    image_id: str | None
    """Its overall image: the first one of the lead."""
    articles: list[ArticleInfo]


class Aspect(BaseModel):
    id: str
    path: list[str]
    languages: list[str]
    image_count: int
    """Distinct images here and beneath."""


class AspectDetail(Aspect):
    text: str
    """Its own text, without that of the aspects beneath it."""


class Credit(BaseModel):
    caption: str
    source_url: str
    author: str
    licence: str


class Link(Credit):
    """Ties an image to an aspect or, with an empty path, to the entity itself."""

    image_id: str
    entity_id: str
    entity_name: str
    entity_types: list[str]
    aspect_id: str
    path: list[str]
    origin: Literal["article", "search", "model", "person"]
    query: str
    """The search that found the image, when that is its origin."""
    score: float
    status: Literal["unreviewed", "accepted", "rejected"]


class LinkedImage(ImageInfo):
    id: str
    links: list[Link]


class Image(LinkedImage, Credit):
    """An answer to a query. `links` holds those that match it; the credit is the first one's."""

    aspects: list[list[str]]
    score: float


class Page(BaseModel):
    next_offset: int | None
    """The `offset` of the next page, or null on the last."""


class EntityPage(Page):
    entities: list[Entity]
    total: int


class ImagePage(Page):
    images: list[Image]


class AspectList(BaseModel):
    entity: Entity
    aspects: list[Aspect]


class Removal(BaseModel):
    entity: Entity
    images: int
    """How many images no other entity used."""


class Decision(BaseModel):
    """A person's word on an image, for an aspect and those beneath it."""

    entity_id: str
    path: list[str]
    image_id: str
    verdict: Verdict | None
    """Null withdraws an earlier decision."""


def next_offset(offset: int, limit: int, total: int) -> int | None:
    return offset + limit if offset + limit < total else None
