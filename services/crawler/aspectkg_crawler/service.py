"""The crawler: tells what a source is, and hands it to its reader."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from aspectkg import layout
from aspectkg.articles import Harvest
from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError
from aspectkg.formats.json_lines import LINES_NAME, TAR_NAME
from aspectkg.formats.tables import is_table
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.interfaces import Harvested
from aspectkg.jobs import JobRequest
from aspectkg.settings import Settings
from aspectkg.uploads import Unpacked, unpacked
from aspectkg_crawler.collection import CollectionReader
from aspectkg_crawler.confinement import Reach, resolve_within
from aspectkg_crawler.folders import is_graph, list_folder
from aspectkg_crawler.images import ImageCollector
from aspectkg_crawler.known_pages import KnownPages
from aspectkg_crawler.line_files import holds_articles, read_line_file
from aspectkg_crawler.pages import PAGE_NAME, PageReader, starts_like_html
from aspectkg_crawler.picture_lists import is_picture_list, read_picture_list
from aspectkg_crawler.problems import LeftOutError, from_os_error, left_out
from aspectkg_crawler.trees import TreeReader
from aspectkg_crawler.zim import read_zim

if TYPE_CHECKING:
    from aspectkg_crawler.web import Budgets

Format = Literal["page", "zim", "lines", "table"]

_SOURCES = (
    "A source is a saved page (.html), a ZIM file, a dump (.ndjson), records (.jsonl, .csv, "
    ".tsv, .xlsx), or a folder of these or of pictures laid out as Entity/Aspect/picture."
)


def _format_by_name(path: Path) -> Format | None:
    if PAGE_NAME.search(path.name):
        return "page"
    if LINES_NAME.search(path.name) or TAR_NAME.search(path.name):
        return "lines"
    if is_table(path) or path.suffix.lower() == ".txt":
        return "table"
    return "zim" if path.suffix.lower() == ".zim" else None


class CrawlerService:
    """`read` keeps to the local disk, whatever `offline` says. The other calls use the web."""

    def __init__(
        self, blobs: BlobStore, settings: Settings, harvested: Harvested | None = None
    ) -> None:
        self._blobs = blobs
        self._settings = settings
        self._harvested = harvested
        self._images = ImageCollector(blobs, settings.max_image_bytes)
        self._max_page_bytes = settings.max_page_bytes

    @cached_property
    def _budgets(self) -> "Budgets":
        if self._settings.redis_url:
            from aspectkg_crawler.web.redis_budgets import RedisBudgets

            return RedisBudgets(self._settings.require("redis_url"), self._settings.outage_patience)

        from aspectkg_crawler.web import LocalBudgets

        return LocalBudgets()

    def harvest(self, request: WebRequest) -> Iterator[Harvest]:
        from aspectkg_crawler import live

        return live.harvest(request, self._settings, self._budgets, self._blobs, self._harvested)

    def estimate(self, request: WebRequest) -> Estimate:
        from aspectkg_crawler import live

        return live.estimate(request, self._settings, self._budgets)

    def synset_properties(self, contact: str) -> dict[str, list[str]]:
        from aspectkg_crawler.live.synsets import synset_properties

        return synset_properties(contact, self._settings, self._budgets)

    def read(self, source: str, offline: bool) -> Iterator[Harvest]:
        has_article = False
        try:
            for harvest in self._read_source(source):
                has_article |= harvest.article is not None
                yield harvest
            if not has_article:
                raise LeftOutError("unsupported", f"It gave no article. {_SOURCES}")
        except InvalidInputError as error:
            yield left_out("source", source, error)

    def read_upload(self, upload: str, sources: Sequence[str]) -> Iterator[Harvest]:
        try:
            with unpacked(self._blobs, upload) as files:
                for path in list(map(files.path, sources)) or [files.whole()]:
                    # Records are known by their path, which must be the same for each upload.
                    stable = f"upload:{upload.partition('-')[0]}"
                    yield from self._read_unpacked(files, path, stable)
        except InvalidInputError as error:
            yield left_out("source", "The upload", LeftOutError("unsupported", str(error)))

    def _read_unpacked(self, files: Unpacked, path: Path, stable: str) -> Iterator[Harvest]:
        for item in self.read(str(path), True):
            if item.article:
                item.article.part = item.article.part.replace(str(files.root), stable)
            yield _hiding(files, item)

    def read_collection(self, request: JobRequest) -> Iterator[Harvest]:
        if not request.mapping:
            raise InvalidInputError("A collection needs a mapping.")
        reader = CollectionReader(request.mapping, self._images, self._max_page_bytes)
        if not request.upload:
            yield from reader.read(request.sources, request.thesaurus)
            return
        try:
            with unpacked(self._blobs, request.upload) as files:
                local = request.renamed(lambda name: str(files.path(name)))
                for item in reader.read(local.sources or [str(files.whole())], local.thesaurus):
                    yield _hiding(files, item)
        except InvalidInputError as error:
            yield left_out("source", "The upload", LeftOutError("unsupported", str(error)))

    def _read_source(self, source: str) -> Iterator[Harvest]:
        if not os.path.exists(source):  # noqa: PTH110 - Path raises for some names, and "" is "."
            raise LeftOutError(
                "missing", f"There is no such file or folder, and the web is not read. {_SOURCES}"
            )
        path = Path(source).resolve()
        if is_graph(path):
            raise LeftOutError("unsupported", "It is a graph, not a source. Pass it as --graph.")
        if path.is_dir():
            return self._read_folder(path)
        if not path.is_file():
            raise LeftOutError("unsupported", "It is not a regular file or a folder.")
        try:
            file_format = _format_by_name(path) or ("page" if starts_like_html(path) else None)
        except OSError as error:
            raise from_os_error(error) from None
        if file_format is None:
            raise LeftOutError("unsupported", f"It is of no known kind. {_SOURCES}")
        pages = PageReader(self._known_pages(), self._max_page_bytes)
        return self._read_file(path, file_format, _reach(path, file_format, None), pages)

    def _read_folder(self, root: Path) -> Iterator[Harvest]:
        listing, problems = list_folder(root)
        yield from problems
        documents: list[tuple[Path, Format]] = []
        for path in sorted(file for folder in listing.walk() for file in folder.files):
            try:
                if file_format := self._format_in_folder(path, root):
                    documents.append((path, file_format))
            except InvalidInputError as error:
                yield left_out("source", path, error)

        pages = PageReader(self._known_pages(), self._max_page_bytes)
        pages.note_redirects(path for path, file_format in documents if file_format == "page")
        trees = TreeReader(listing, self._images)
        for path, file_format in documents:
            reach = _reach(path, file_format, root)
            try:
                yield from self._read_file(path, file_format, reach, pages)
            except InvalidInputError as error:
                yield left_out("article" if file_format == "page" else "source", path, error)
                # A stray page among a tree's pictures must not undo the tree.
                if file_format == "page":
                    continue
                trees.note_records(path)
            if reach.named and file_format != "page":
                trees.note_records(path)
            trees.note_document(path, reach.named)
        yield from trees.read()

    def _known_pages(self) -> KnownPages:
        return KnownPages(self._images, self._harvested)

    def _format_in_folder(self, path: Path, root: Path) -> Format | None:
        """None for a file that has nothing to do with us."""
        file_format = _format_by_name(path)
        if (file_format is None and not layout.mirrored_host(path)) or layout.is_mirror_index(path):
            return None
        if not resolve_within(path, [root]).is_file():
            raise LeftOutError("unsupported", "It is not a regular file.")
        try:
            if file_format is None:
                return "page" if starts_like_html(path) else None
            if file_format == "table" and not is_picture_list(path):
                return None
        except OSError as error:
            raise from_os_error(error) from None
        if file_format == "lines" and not holds_articles(path, self._max_page_bytes):
            return None
        return file_format

    def _read_file(
        self, path: Path, file_format: Format, reach: Reach, pages: PageReader
    ) -> Iterator[Harvest]:
        match file_format:
            case "page":
                return pages.read(path, reach)
            case "zim":
                return read_zim(path, self._known_pages(), self._max_page_bytes)
            case "lines":
                return read_line_file(
                    path, reach, self._images, self._known_pages(), self._max_page_bytes
                )
            case "table":
                return read_picture_list(path, reach, self._images, self._max_page_bytes)


def _hiding(files: Unpacked, item: Harvest) -> Harvest:
    for problem in item.problems:
        problem.item, problem.message = map(files.hide, (problem.item, problem.message))
    return item


def _reach(path: Path, file_format: Format, given_folder: Path | None) -> Reach:
    if file_format == "page":
        return Reach.of_page(path, given_folder)
    return Reach(path.parent, [given_folder or path.parent])
