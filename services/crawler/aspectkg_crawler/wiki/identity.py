"""Which article of which wiki a page is, from whatever the page states."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from selectolax.lexbor import LexborNode

from aspectkg_crawler.wiki.document import Document
from aspectkg_crawler.wiki.titles import host_of, page_url, title_in
from aspectkg_crawler.wiki.walk import plain_text

_COPIED_FROM = re.compile(r"<!-- (?:Mirrored from |saved from url=\(\d+\)(?:https?://)?)(\S+)")
_CACHE_NOTE = re.compile(r"Saved in parser cache with key (\w+):.{0,200}?revision id (\d{1,18})")
_REVISION = re.compile(r"(?:[?&]oldid=|/revision/)(\d{1,18})")
_WIKIPEDIA = re.compile(r"([a-z-]+)\.wikipedia\.org")
_SITE_SUFFIX = re.compile(r" [-–—] (?:Wi[kc]|Vi[kq]|Вікі|Вики|위키|维基|維基|ويكي)[^-–—]{0,60}$")
LANGUAGE_OF_EDITION = {"simple": "en", "no": "nb"}
_EDITION_OF_LANGUAGE = {"nb": "no"}


@dataclass(frozen=True)
class Identity:
    title: str
    site: str
    language: str
    article_path: str
    """The address to which a title is added, such as `https://en.wikipedia.org/wiki/`."""
    entity_id: str
    revision: int | None
    modified: datetime | None
    redirected_from: str

    @property
    def url(self) -> str:
        return page_url(self.article_path, self.title)


def read_identity(
    document: Document, body: LexborNode, title: str, site: str, language: str, fallback_title: str
) -> Identity:
    page = _Clues(document, body)
    title = _spaced(title or next(filter(None, page.titles()), fallback_title))
    language = language or page.language()
    edition = _EDITION_OF_LANGUAGE.get(language, language) or "en"
    site = site or next(filter(None, page.sites()), f"{edition}.wikipedia.org")
    if not language:
        edition = wikipedia[1] if (wikipedia := _WIKIPEDIA.fullmatch(site)) else "en"
        language = LANGUAGE_OF_EDITION.get(edition, edition)
    return Identity(
        title=title,
        site=site,
        language=language,
        article_path=page.article_path(site, title),
        entity_id=page.entity_id(),
        revision=page.revision(),
        modified=page.modified(),
        redirected_from=_spaced(page.redirected_from()),
    )


def _spaced(title: str) -> str:
    return " ".join(title.replace("_", " ").split())


class _Clues:
    """Each fact's sources, the most reliable first. Later ones are read only if needed."""

    def __init__(self, document: Document, body: LexborNode) -> None:
        self.document = document
        self.settings = document.settings
        self.body = body
        self.canonical = document.head_attribute('link[rel="canonical"]', "href")
        self.version_of = document.head_attribute('link[rel="dc:isVersionOf"]', "href")

    @cached_property
    def permalink(self) -> str:
        """From the read view's "Retrieved from" or Kiwix's "issued from" footer."""
        if printed := self.document.tree.css_first(".printfooter a"):
            return printed.text()  # Mirrors rewrite the link, but not its text.
        _, kiwix, footer = self.document.html.rpartition("<!--htdig_noindex-->")
        if kiwix and (link := re.search(r'href="([^"]+)"', footer)):
            return link[1].replace("&amp;", "&")
        return self.document.attribute('.zim-footer a[href*="oldid="]', "href")

    @cached_property
    def cache_note(self) -> re.Match[str] | None:
        return _CACHE_NOTE.search(self.document.html)

    def titles(self) -> Iterator[str]:
        yield self.settings.get("wgPageName", "")
        yield title_in(self.version_of)
        yield title_in(self.permalink)
        yield self._text("#firstHeading, #title_0, #section_0, h1.pcs-edit-section-title")
        yield title_in(self.canonical) if host_of(self.canonical) else ""
        yield _SITE_SUFFIX.sub("", self._text("head > title"))
        # A heading that comes from a template has `section=T-1`, and names that template.
        edit = 'a[href*="action=edit"][href*="&section="]:not([href*="section=T"])'
        yield title_in(self.document.attribute(edit, "href"))

    def sites(self) -> Iterator[str]:
        yield host_of("//" + self.settings.get("wgServerName", ""))
        yield host_of(self.version_of)
        yield host_of(self.permalink)
        yield host_of(self.canonical)
        yield host_of(self.document.head_attribute("base", "href"))
        if copied := _COPIED_FROM.search(self.document.html):
            yield host_of("//" + copied[1])
        if self.cache_note and (database := re.fullmatch(r"(\w+)wiki", self.cache_note[1])):
            yield database[1].replace("_", "-") + ".wikipedia.org"
        own_links = ".mw-editsection a, a.mw-file-description, a.image"
        host = host_of(self.document.attribute(own_links, "href"))
        yield "" if host == "commons.wikimedia.org" else host

    def language(self) -> str:
        code = self.settings.get("wgPageContentLanguage")
        if not code and (output := self.body.css_first(".mw-parser-output")):
            code = output.attributes.get("lang")
        node: LexborNode | None = self.body
        while not code and node is not None and node.is_element_node:
            code, node = node.attributes.get("lang"), node.parent
        return (code or "").partition("-")[0].lower()

    def article_path(self, site: str, title: str) -> str:
        """Other wikis keep their articles elsewhere than under `/wiki/`."""
        ending = page_url("", title)
        if host_of(self.canonical) == site and not _WIKIPEDIA.fullmatch(site):
            path = self.canonical.removesuffix(ending)
            if path != self.canonical and path.startswith("http"):
                return path
        return f"https://{site}/wiki/"

    def entity_id(self) -> str:
        stated = self.settings.get("wgWikibaseItemId")
        if not stated and "t-wikibase" in self.document.html:
            stated = self.document.attribute("#t-wikibase a", "href").rpartition("/")[2]
        return stated if stated and re.fullmatch(r"Q\d+", stated) else ""

    def revision(self) -> int | None:
        if re.fullmatch(r"[1-9]\d{0,17}", stated := self.settings.get("wgRevisionId", "")):
            return int(stated)
        about = self.document.attribute("html", "about")
        if linked := _REVISION.search(about) or _REVISION.search(self.permalink):
            return int(linked[1])
        return int(self.cache_note[2]) if self.cache_note else None

    def modified(self) -> datetime | None:
        stated = self.settings.get("dateModified") or self.document.head_attribute(
            'meta[property="dc:modified"]', "content"
        )
        try:
            moment = datetime.fromisoformat(stated)
        except ValueError:
            return None
        return moment if moment.tzinfo else None

    def redirected_from(self) -> str:
        if stated := self.settings.get("wgRedirectedFrom"):
            return stated
        return self._text(".mw-redirectedfrom a") if "redirectedfrom" in self.document.html else ""

    def _text(self, selector: str) -> str:
        node = self.document.tree.css_first(selector)
        return plain_text(node) if node else ""
