"""What a graph holds and answers. These types are also the HTTP API's."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, computed_field

from aspectkg.articles import UNKNOWN_LICENCE
from aspectkg.vectors import ImageInfo

Verdict = Literal["accepted", "rejected"]


class Displayed(BaseModel):
    def _repr_html_(self) -> str | None:
        from aspectkg.notebook import as_html

        return as_html(self)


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
    licence_url: str
    attribution: str
    """The wording that the owner asks for, if any."""
    date: str
    """When the picture was made, as its source writes it."""
    restrictions: list[str]
    """Limits other than copyright, such as `trademarked` or `personality`."""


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
    twin: str = ""
    """The same for an entity's near duplicates."""


class LinkedImage(ImageInfo):
    id: str
    links: list[Link]


class Image(LinkedImage, Credit, Displayed):
    """An answer to a query. `links` holds those that match it; the credit is the first one's."""

    aspects: list[list[str]]
    score: float
    duplicates: list[str] = []
    """The near duplicates that this image stands for in the answer."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def credit(self) -> str:
        """A line of plain text to print with the picture."""
        licence = "licence unknown" if self.licence == UNKNOWN_LICENCE else self.licence
        terms = f"{licence} ({self.licence_url})" if self.licence_url else licence
        via = f"via {self.source_url}" if self.source_url else ""
        return ", ".join(filter(None, (self.attribution or self.author, terms, via)))


class Page(BaseModel):
    next_offset: int | None
    """The `offset` of the next page, or null on the last."""


class EntityPage(Page):
    entities: list[Entity]
    total: int


class ImagePage(Page, Displayed):
    images: list[Image]


class AspectList(BaseModel):
    entity: Entity
    aspects: list[Aspect]


class Removal(BaseModel):
    entity: Entity
    images: int
    """How many images no other entity used."""


class Takedown(BaseModel):
    image_id: str
    entities: list[str]
    """The ids of those that had the image."""


class Stats(BaseModel):
    """The measures of AspectMMKG's table 2, where aspects are top-level sections."""

    entities: int
    images: int
    images_per_entity: float
    aspects: int
    aspects_per_entity: float
    aspect_labels: int
    subaspects: int
    images_by_origin: dict[str, int]
    images_by_licence: dict[str, int]


class Decision(BaseModel):
    """A person's word on an image, for an aspect and those beneath it."""

    entity_id: str
    path: list[str]
    image_id: str
    verdict: Verdict | None
    """Null withdraws an earlier decision."""


def next_offset(offset: int, limit: int, total: int) -> int | None:
    return offset + limit if offset + limit < total else None
