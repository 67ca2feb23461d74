"""Saved pages, alone or in a mirror."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from aspectkg import layout
from aspectkg.articles import Article, Harvest
from aspectkg.errors import InvalidInputError
from aspectkg_crawler.confinement import Reach, read_file
from aspectkg_crawler.known_pages import KnownPages
from aspectkg_crawler.problems import printable
from aspectkg_crawler.redirects import Redirects
from aspectkg_crawler.wiki import NotAnArticleError, parse_page

PAGE_NAME = re.compile(r"\.x?html?$", re.IGNORECASE)
MAX_STUB_BYTES = 4096

# Only a sieve, so that most pages are parsed once: the parser says what is a redirect.
_REDIRECT_MARKS = (b"redirectText", b"mw:PageProp/redirect")


def starts_like_html(path: Path) -> bool:
    """wget gives a page no suffix unless it is asked to."""
    with path.open("rb") as file:
        return bool(re.search(rb"<(!doctype html|html)", file.read(256), re.IGNORECASE))


def _address(page: Path) -> tuple[Path, str]:
    """The folder that stands for the page's wiki, and the title that its file name spells."""
    host = layout.mirrored_host(page)
    wiki = host / "wiki" if host else page.parent
    name = PAGE_NAME.sub("", printable(page.relative_to(wiki).as_posix()))
    return wiki, unquote(name).replace("_", " ")


class PageReader:
    def __init__(self, known: KnownPages, max_bytes: int) -> None:
        self._known = known
        self._max_bytes = max_bytes
        self._redirects: Redirects[tuple[Path, str]] = Redirects()
        self._stubs: set[Path] = set()

    def note_redirects(self, pages: Iterable[Path]) -> None:
        """Comes first, because a stub may sort after its target."""
        for page in pages:
            # Whatever is wrong with a page is reported when its turn comes.
            with suppress(InvalidInputError):
                data = read_file(page, self._max_bytes, "max_page_bytes")
                if len(data) <= MAX_STUB_BYTES or any(mark in data for mark in _REDIRECT_MARKS):
                    self._note_redirect(page, data)

    def _note_redirect(self, page: Path, data: bytes) -> None:
        try:
            _parse(page, data)
        except NotAnArticleError as error:
            if error.redirect_to:
                wiki, name = _address(page)
                self._redirects.add((wiki, name), name, (wiki, error.redirect_to))
                self._stubs.add(page)

    def read(self, page: Path, reach: Reach) -> Iterator[Harvest]:
        if page in self._stubs:
            return
        data = read_file(page, self._max_bytes, "max_page_bytes")
        wiki, name = _address(page)
        harvest = self._known.harvest(data, [name], lambda: _parse(page, data), reach.read_src)
        if article := harvest.article:
            self._redirects.apply(article, (wiki, name), (wiki, article.title))
        yield harvest


def decode_page(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"It is not UTF-8 at byte {error.start:,}.") from None


def _parse(page: Path, data: bytes) -> Article:
    return parse_page(decode_page(data), fallback_title=_address(page)[1])
