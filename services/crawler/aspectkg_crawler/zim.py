"""Kiwix ZIM files, in the old and the new namespace scheme."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from aspectkg.articles import Article, Harvest
from aspectkg.errors import InvalidInputError
from aspectkg.settings import check_size
from aspectkg_crawler.confinement import is_web, remote
from aspectkg_crawler.known_pages import KnownPages
from aspectkg_crawler.pages import MAX_STUB_BYTES, decode_page
from aspectkg_crawler.problems import LeftOutError, left_out
from aspectkg_crawler.redirects import Redirects
from aspectkg_crawler.wiki import NotAnArticleError, parse_page

if TYPE_CHECKING:
    from libzim.reader import Archive, Entry

# What libzim raises for a damaged file.
_DAMAGE = (RuntimeError, IndexError, ValueError)
_NAME = re.compile(r"(wik[a-z]+)_([a-z-]+)(_simple)?(?:_|$)")
_SOURCE = re.compile(r"(?:https?://)?((?:[a-z0-9-]+\.)+[a-z]+)(?:/|$)")
_WIKIMEDIA_EDITION = re.compile(r"([a-z]{2,3}(?:-[a-z-]+)?)\.wik[a-z]+\.org")
# ZIM metadata is in ISO 639-3, and wikis go by two letters where a language has them.
_TWO_LETTERS = {
    "ara": "ar", "ces": "cs", "deu": "de", "eng": "en", "fas": "fa", "fin": "fi", "fra": "fr",
    "heb": "he", "hin": "hi", "hun": "hu", "ind": "id", "ita": "it", "jpn": "ja", "kor": "ko",
    "nld": "nl", "pol": "pl", "por": "pt", "rus": "ru", "spa": "es", "swe": "sv", "tur": "tr",
    "ukr": "uk", "vie": "vi", "zho": "zh",
}  # fmt: skip


def read_zim(path: Path, known: KnownPages, max_page_bytes: int) -> Iterator[Harvest]:
    try:
        from libzim.reader import Archive
    except ImportError:
        raise LeftOutError(
            "unsupported", "Reading a ZIM file needs libzim, from AspectKG's extra `zim`."
        ) from None
    try:
        zim = _Zim(Archive(path), max_page_bytes)
    except _DAMAGE as error:
        raise InvalidInputError(f"It is not a readable ZIM file: {error}") from None
    for index in zim.pages:
        item = f"{path}, entry {index}"
        try:
            entry = zim.entry(index)
            item = f"{path}: {entry.path}"
            harvest = zim.harvest(entry, known)
        except _DAMAGE as error:
            yield left_out("article", item, InvalidInputError(f"It is damaged: {error}"))
        except InvalidInputError as error:
            if not (isinstance(error, NotAnArticleError) and entry.path == zim.main_page):
                yield left_out("article", item, error)
        else:
            yield harvest


def _site_and_language(archive: "Archive") -> tuple[str, str]:
    def metadata(key: str) -> str:
        present = key in archive.metadata_keys
        return archive.get_metadata(key).decode(errors="replace").lower() if present else ""

    code = metadata("Language").partition(",")[0]
    language, site = _TWO_LETTERS.get(code, code), ""
    if source := _SOURCE.match(metadata("Source")):
        site = source[1]
    elif name := _NAME.match(metadata("Name").removeprefix("kiwix.")):
        site = f"{'simple' if name[3] else name[2]}.{name[1]}.org"
    edition = _WIKIMEDIA_EDITION.fullmatch(site)
    return site, edition[1] if edition and edition[1] != "www" else language


class _Zim:
    def __init__(self, archive: "Archive", max_page_bytes: int) -> None:
        self._archive = archive
        self._max_page_bytes = max_page_bytes
        self._prefix = "" if archive.has_new_namespace_scheme else "A/"
        self._site, self._language = _site_and_language(archive)
        self._redirects: Redirects[str] = Redirects()
        self.main_page = archive.main_entry.get_item().path if archive.has_main_entry else ""
        self.pages = [index for index in range(archive.entry_count) if self._survey(index)]

    def entry(self, index: int) -> "Entry":
        # libzim has no other way to go through the entries.
        return self._archive._get_entry_by_id(index)

    def _name(self, path: str) -> str:
        return path.removeprefix(self._prefix).removesuffix(".html").replace("_", " ")

    def _survey(self, index: int) -> bool:
        """Notes the entry if it is a redirect, and says whether it is a page to read."""
        # A damaged entry counts as a page, so that it is reported in its turn.
        with suppress(*_DAMAGE, InvalidInputError):
            entry = self.entry(index)
            if not entry.path.startswith(self._prefix):
                return False
            if entry.is_redirect:
                target = self._name(entry.get_redirect_entry().path)
            elif not entry.get_item().mimetype.startswith("text/html"):
                return False
            elif not (target := self._stub_target(entry)):
                return True
            self._redirects.add(self._name(entry.path), self._title(entry), target)
            return False
        return True

    def _stub_target(self, entry: "Entry") -> str:
        """A ZIM redirect can't name a section, so those are stored as tiny pages."""
        try:
            if entry.get_item().size <= MAX_STUB_BYTES:
                self._parse(entry, self._content(entry))
        except NotAnArticleError as error:
            return error.redirect_to
        return ""

    def _title(self, entry: "Entry") -> str:
        # An entry with no title of its own reports its path.
        untitled = entry.title in (entry.path, entry.path.removeprefix(self._prefix))
        return self._name(entry.path) if untitled else entry.title

    def _content(self, entry: "Entry") -> bytes:
        item = entry.get_item()
        check_size(item.size, self._max_page_bytes, "max_page_bytes")
        return bytes(item.content)

    def _parse(self, entry: "Entry", data: bytes) -> Article:
        title = self._title(entry)
        return parse_page(decode_page(data), title=title, site=self._site, language=self._language)

    def harvest(self, entry: "Entry", known: KnownPages) -> Harvest:
        data, hints = self._content(entry), [self._title(entry), self._site, self._language]
        read = partial(self._read_picture, entry.path)
        harvest = known.harvest(data, hints, partial(self._parse, entry, data), read)
        if harvest.article:
            self._redirects.apply(harvest.article, self._name(entry.path))
        return harvest

    def _read_picture(self, page: str, src: str, limit: int) -> bytes:
        if is_web(src):
            raise remote()
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(page), src)).lstrip("/")
        try:
            for spelling in (unquote(path), path):
                if self._archive.has_entry_by_path(spelling):
                    item = self._archive.get_entry_by_path(spelling).get_item()
                    check_size(item.size, limit, "max_image_bytes")
                    return bytes(item.content)
        except _DAMAGE as error:
            raise InvalidInputError(f"It is damaged: {error}") from None
        raise LeftOutError("missing", "The ZIM file does not hold it.")
