"""Picture trees: `Entity/Aspect/.../picture`."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from aspectkg import layout
from aspectkg.articles import RECORDS_SITE, Article, Harvest, Placement
from aspectkg.errors import InvalidInputError
from aspectkg.names import fold
from aspectkg_crawler.confinement import Reach
from aspectkg_crawler.folders import Folder
from aspectkg_crawler.images import ImageCollector
from aspectkg_crawler.outline import DEFAULT_LANGUAGE, Outline, part_name, tidy
from aspectkg_crawler.problems import LeftOutError, left_out, printable


def _depth(folder: Folder) -> int:
    """How many folders down its deepest picture lies: 0 if right in it, -1 if it has none."""
    if layout.is_mirrored_host(folder.path):
        return -1
    below = max(map(_depth, folder.folders), default=-1)
    if below >= 0:
        return below + 1
    # Those of a saved page or a mirror don't count, even where the page is gone.
    return 0 if folder.pictures and not layout.is_companion(folder.path) else -1


def _is_entity_with_aspects(folder: Folder) -> bool:
    return _depth(folder) == 1 or (_depth(folder) > 1 and bool(folder.pictures))


def _candidates(folder: Folder) -> list[Folder]:
    return [child for child in folder.folders if _depth(child) >= 0]


def _walk(folder: Folder) -> Iterator[Folder]:
    yield folder
    for child in _candidates(folder):
        yield from _walk(child)


def _name(name: str) -> str:
    # macOS stores accents decomposed.
    return tidy(unicodedata.normalize("NFC", printable(name)).replace("_", " "))


def _as_src(path: str) -> str:
    """Percent-encoded, so that no name passes for a URL and any bytes in it survive."""
    return quote(os.fsencode(path))


class TreeReader:
    """Finds the trees among what a folder's pages and records have left."""

    def __init__(self, root: Folder, images: ImageCollector) -> None:
        self._root = root
        self._images = images
        self._with_documents: set[Path] = set()
        self._with_named_pictures: set[Path] = set()
        self._with_records: set[Path] = set()

    def note_records(self, path: Path) -> None:
        """Records say what the pictures around them are, so their folder is not a tree."""
        self._with_records.add(path.parent)

    def note_document(self, path: Path, picture_folders: set[Path]) -> None:
        self._with_documents.update(path.parents)
        for folder in picture_folders - self._with_named_pictures:
            self._with_named_pictures.update((folder, *folder.parents))

    def read(self) -> Iterator[Harvest]:
        if layout.UPLOAD_HOST not in self._root.path.parts and _depth(self._root) > 0:
            yield from self._search(self._root)

    def _search(self, folder: Folder) -> Iterator[Harvest]:
        free: list[Folder] = []
        for child in _candidates(folder):
            if child.path in self._with_documents:
                yield from self._search(child)
            elif child.path not in self._with_named_pictures:
                free.append(child)
        if folder.path not in self._with_documents:
            yield from self._read_tree(folder, free)
            return
        # Among other sources, only the full Entity/Aspect/picture shape shows where a tree starts.
        if folder.path not in self._with_records and any(map(_is_entity_with_aspects, free)):
            yield from self._read_tree(folder, free)
            return
        for child in free:
            if child.pictures or _depth(child) == 1:
                yield _unplaced(child, "No page or record names its pictures.")
            else:
                yield from self._read_tree(child, _candidates(child))

    def _read_tree(self, root: Folder, folders: list[Folder]) -> Iterator[Harvest]:
        if folders and root.pictures and root.path not in self._with_documents:
            yield _unplaced(root, "The pictures right in it belong to no entity.")
        entities: defaultdict[str, list[Folder]] = defaultdict(list)
        for folder in folders:
            entities[fold(_name(folder.path.name))].append(folder)
        reach = Reach(root.path, [self._root.path])
        for name, spellings in entities.items():
            if not name:
                yield _unplaced(spellings[0], "Its name is blank.")
                continue
            outline = Outline()
            for folder in (below for entity in spellings for below in _walk(entity)):
                try:
                    _add(outline, folder, root.path)
                except InvalidInputError as error:
                    yield left_out("image", folder.path, error)
            article = Article(
                site=RECORDS_SITE,
                language=DEFAULT_LANGUAGE,
                title=_name(spellings[0].path.name),
                part=part_name(root.path),
                sections=list(outline.sections()),
            )
            yield self._images.collect(article, reach.read_src)


def _add(outline: Outline, folder: Folder, root: Path) -> None:
    below = folder.path.relative_to(root)
    names = [(below / picture).as_posix() for picture in folder.pictures]
    if names:
        pictures = [Placement(file=printable(name), location=_as_src(name)) for name in names]
        outline.add([_name(part) for part in below.parts[1:]], "", pictures)


def _unplaced(folder: Folder, why: str) -> Harvest:
    message = f"{why} A picture tree is laid out as Entity/Aspect/picture."
    return left_out("image", folder.path, LeftOutError("unsupported", message))
