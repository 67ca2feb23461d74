"""What the services know: pages, files, Wikidata items and other sites' pictures."""

import hashlib
import io
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from PIL import Image

TYPE_ITEM = "Q900000"
_NOUN = "wdt:P2888 <http://wordnet-rdf.princeton.edu/wn30/{}>"
# Made-up items for a tabby, a cup, a noun that ImageNet lacks, and a verb at a class's offset.
SYNSET_ITEMS = [
    *(f"wd:P{n} wikibase:directClaim wdt:P{n} ." for n in (18, 171, 186, 279, 2888)),
    f"wd:Q9100001 {_NOUN.format('02123045-n')}; wdt:P171 wd:Q1, wd:Q2; rdfs:label 'tabby' .",
    f"wd:Q9100002 {_NOUN.format('07930864-n')}; wdt:P186 wd:Q3 .",
    f"wd:Q9100003 {_NOUN.format('00001740-n')}; wdt:P279 wd:Q4 .",
    f"wd:Q9100004 {_NOUN.format('01440764-v')}; wdt:P18 wd:Q5 .",
]
# Pages are written before the servers have ports, and an edit changes their revision.
MEDIA, REVISION = "@MEDIA@", "@REVISION@"
WIDTHS = (20, 40, 60, 120, 250, 330, 500, 960, 1280, 1920, 3840)
UPLOADED = "2024-05-01T12:00:00Z"


def normalise(title):
    title = " ".join(title.partition("#")[0].replace("_", " ").split())
    namespace, colon, name = title.partition(":")
    if colon and namespace.lower() in ("file", "image", "datei"):
        return "File:" + normalise(name)
    return title[:1].upper() + title[1:]


def in_url(title, safe="/:,()"):
    return quote(title.replace(" ", "_"), safe=safe)


def number(text):
    return zlib.crc32(text.encode()) % 10**8 + 1


@dataclass
class Page:
    title: str
    item: str
    html: str
    language: str = "en"
    revision: int = 1000
    aliases: tuple = ()
    disambiguation: bool = False

    @property
    def modified(self):
        return f"2025-01-01T00:{self.revision // 60 % 60:02}:{self.revision % 60:02}Z"


@dataclass
class File:
    name: str
    data: bytes
    """Always a bitmap: for an SVG, its rendering."""
    metadata: dict
    description: str = ""
    local: bool = False
    """On the English wiki and not on Commons, as non-free files are."""
    depicts: str = ""

    @cached_property
    def size(self):
        return Image.open(io.BytesIO(self.data)).size

    @property
    def is_svg(self):
        return self.name.lower().endswith(".svg")

    @property
    def mime(self):
        return "image/svg+xml" if self.is_svg else mime_of(self.data)

    @property
    def original(self):
        if not self.is_svg:
            return self.data
        svg = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}"><title>{}</title>'
        return (svg.format(*self.size, number(self.name)) + '<circle r="99"/></svg>').encode()

    def path(self, width=None):
        """Of the original where no width is given, or where a bitmap would have to grow."""
        digest = hashlib.md5(self.name.replace(" ", "_").encode()).hexdigest()
        root, name = f"/wikipedia/{'en' if self.local else 'commons'}", in_url(self.name, "")
        if width is None or (width >= self.size[0] and not self.is_svg):
            return f"{root}/{digest[0]}/{digest[:2]}/{name}"
        thumbnail = f"{width}px-{name}{'.png' if self.is_svg else ''}"
        return f"{root}/thumb/{digest[0]}/{digest[:2]}/{name}/{thumbnail}"


def mime_of(data):
    return Image.open(io.BytesIO(data)).get_format_mimetype()


@dataclass
class World:
    pages: dict = field(default_factory=dict)
    """By language and title, as are the redirects."""
    redirects: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    views: dict = field(default_factory=dict)
    """By English title, over the last 60 days."""
    items: dict = field(default_factory=dict)
    statements: list = field(default_factory=lambda: list(SYNSET_ITEMS))
    """More Turtle for the query service."""
    openverse: list = field(default_factory=list)
    searxng: list = field(default_factory=list)
    """As with `openverse`, results whose image URLs are paths on the third-party host."""
    recorded_results: bool = False
    """Whether the engines give their results whatever the query."""
    unscalable: set = field(default_factory=set)
    """Names of files of which no thumbnail can be made."""
    uncounted: set = field(default_factory=set)
    """Titles whose page views the wiki has failed to fetch."""
    other_script: dict = field(default_factory=dict)
    """Titles, by language and their spelling in another script."""
    urls: dict = field(default_factory=dict)

    def add_page(self, page, views=0):
        self.pages[page.language, page.title] = page
        self.add_item(page.item, page.language, page.title, 40, not page.disambiguation)
        self.items[page.item]["aliases"][page.language] = page.aliases
        if page.language == "en":
            self.views[page.title] = views

    def add_item(self, item, language, title, sitelinks, member=True):
        kind = TYPE_ITEM if member else "Q4167410"
        blank = {"titles": {}, "aliases": {}, "sitelinks": sitelinks, "P31": kind}
        self.items.setdefault(item, blank)["titles"][language] = title

    def add_fillers(self, count):
        for index in range(count):
            title = f"Filler {index}"
            self.add_item(f"Q{200_000_000 + index}", "en", title, 1 + number(title) % 20)
            self.views[title] = number(title) % 500

    def file(self, name):
        return self.files.get(normalise(name).removeprefix("File:"))
