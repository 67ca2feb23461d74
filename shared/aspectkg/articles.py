"""What the crawler harvests: one version of one article, before it is stored."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

UNKNOWN_LICENCE = "unknown"
RECORDS_SITE = "records"
COLLECTION_PART = "collection:"
DISAMBIGUATION = "disambiguation page"
"""The type of a page that only lists a name's meanings."""


class TextLink(BaseModel):
    """A link to another article of the site, at `text[start:end]` of its section."""

    target: str
    """The target's title, decoded, with spaces."""
    fragment: str = ""
    start: int
    end: int


class Placement(BaseModel):
    """A picture where an article shows it."""

    file: str
    """Its name in any copy of the article: the wiki's file name, or a record's own path."""
    location: str
    """Where the source says that the bytes are: a relative path or a URL."""
    image_id: str = ""
    """The SHA-256 of the bytes in the blob store; empty if they could not be read."""
    caption: str = ""
    alt: str = ""
    source_url: str = ""
    """Where a person can see the picture's credit, such as its `File:` page."""
    author: str = ""
    licence: str = UNKNOWN_LICENCE
    licence_url: str = ""
    attribution: str = ""
    """The wording that the owner asks for, in place of the author's name."""
    date: str = ""
    """When the picture was made, as its source writes it."""
    restrictions: list[str] = []
    """Limits other than copyright, such as `trademarked` or `personality`."""
    origin: Literal["article", "search", "model"] = "article"
    query: str = ""
    """The search that found it."""
    score: float = 1
    download: str = ""
    """Names the exact bytes on the web (a file's version and width, or its URL), once fetched."""


class Section(BaseModel):
    path: list[str]
    """Headings from the top level down. Empty for the lead, which belongs to the entity."""
    anchors: list[str] = []
    """The ids by which links name this section."""
    text: str = ""
    """Its own text, without subsections: a line for each paragraph, list item or table row."""
    links: list[TextLink] = []
    main_articles: list[str] = []
    """Titles of the articles that this section sums up."""
    images: list[Placement] = []


class StatedValue(BaseModel):
    """A curator's value of a property."""

    property: str
    value: str
    uri: str = ""
    stated: str
    """As the file has it."""


class CollectionRecord(BaseModel):
    collection: str
    id: str
    """The curator's own."""
    values: list[StatedValue] = []


class Article(BaseModel):
    site: str
    """The wiki's host, such as `en.wikipedia.org`, or `RECORDS_SITE` for a user's own records."""
    language: str
    title: str
    entity_id: str = ""
    """The Wikidata id, or the id that a record gives. Without one, site and title identify it."""
    part: str = ""
    """Names a user's file or tree, so that two about one entity don't replace each other."""
    url: str = ""
    revision: int | None = None
    modified: datetime | None = None
    """When this revision was made, with a time zone."""
    aliases: list[str] = []
    """Other names that this version states."""
    redirects: list[str] = []
    """Names known to lead here. One copy of a page knows few, so the graph collects them."""
    types: list[str] = []
    live: bool = False
    """It came from the wiki itself, with its pictures' licences, and not from a saved copy."""
    ledger: list[str] = []
    """The crawler's notes for its next harvest, such as which searches have been answered."""
    choices: dict[str, Any] = {}
    """Those of the request with which it was harvested."""
    sections: list[Section]
    """In reading order: the lead first, parents before children, paths distinct when folded."""
    record: CollectionRecord | None = None
    source_digest: str = ""
    """Names the very bytes that it was parsed from, and the parser."""
    is_abridged: bool = False
    """It has only its identity and its pictures, all in one section."""

    def abridged(self) -> "Article":
        pictures = [
            Placement(file=p.file, location=p.location, image_id=p.image_id)
            for p in self.placements()
        ]
        rest = {"sections": [Section(path=[], images=pictures)], "ledger": [], "is_abridged": True}
        return self.model_copy(update=rest)

    def placements(self) -> list[Placement]:
        return [placement for section in self.sections for placement in section.images]

    def image_ids(self) -> list[str]:
        return [placement.image_id for placement in self.placements() if placement.image_id]


Reason = Literal[
    "missing",
    "broken",
    "too_large",
    "outside",
    "remote",
    "unsupported",
    "duplicate",
    "failed",
    "refused",
    "withheld",
]


class Retry(BaseModel):
    """What to build again to try a failed item: an entity, a local source, or else whole types."""

    entity: str = ""
    source: str = ""
    types: list[str] = []
    """The names of the request's types that chose the entity, or that could not be listed."""


class Problem(BaseModel):
    """Something that a build left out, and why."""

    kind: Literal["source", "article", "image"]
    item: str
    reason: Reason
    """`outside`: not within the source that the user gave. `remote`: only on the web.
    `failed`: a request that may work another time. `refused`: by the address guard, robots.txt or
    an opt-out. `withheld`: for its licence."""
    message: str
    retry: Retry | None = None


class Harvest(BaseModel):
    """One step of reading a source: an article, what was wrong with it, or both.

    One with neither only says that work goes on, so that a job can be cancelled during a wait.
    """

    article: Article | None = None
    problems: list[Problem] = []
