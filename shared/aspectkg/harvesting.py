"""What a build asks of the live web."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from aspectkg.sources import Source, is_on_the_web

Engine = Literal["commons", "openverse", "searxng"]


class EntityType(BaseModel):
    """The Wikidata items that have every one of these statements."""

    model_config = ConfigDict(extra="forbid")

    name: str
    statements: dict[str, list[str]] = Field(min_length=1)
    """For each property, items of which any will do: `{"P31": ["Q5"], "P27": ["Q16"]}`."""


class WebRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    entities: list[str] = []
    """Titles, URLs of articles, or Wikidata ids."""
    types: list[EntityType] = []
    known_types: dict[str, list[str]] = {}
    """Type names to give some of `entities`, as when a type's member is retried alone."""
    top: int = Field(200, ge=1, le=10_000)
    """How many members of each type to take, by page views."""
    contact: str = ""
    """In place of the setting."""
    language: str = Field("en", pattern=r"^[a-z][a-z-]{1,15}$")
    site: str = ""
    """The URL of another MediaWiki site, in which titles are then looked up."""
    engines: list[Engine] = ["commons"]
    """With none, only the articles' own pictures are taken."""
    queries_per_aspect: int = Field(3, ge=1)
    results_per_query: int = Field(5, ge=1, le=20)
    allow_non_free: bool = False
    allow_unknown_licence: bool = False
    """For searched images. An article's own is taken unless it is known to be non-free."""
    safe_search: bool = True

    def naming(self, sources: Iterable[Source]) -> "WebRequest":
        """With those of a build's sources that are on the web as its entities too."""
        named = [str(source) for source in sources if is_on_the_web(source)]
        return self.model_copy(update={"entities": [*named, *self.entities]})


CHOICES = {
    "engines",
    "queries_per_aspect",
    "results_per_query",
    "allow_non_free",
    "allow_unknown_licence",
    "safe_search",
}
"""The fields of a request that decide an entity's pictures, and that a refresh repeats."""


class Estimate(BaseModel):
    entities: int
    api_calls: int
    searches: int
    downloads: int
    seconds: float
    method: str
    """What was asked, and what was assumed."""
