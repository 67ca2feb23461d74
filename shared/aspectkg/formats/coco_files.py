"""The pictures that a COCO file names: which must travel with it, and finding each."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from aspectkg.errors import InvalidInputError
from aspectkg.formats.coco import Picture, id_of, read_lists
from aspectkg.names import fold
from aspectkg.pictures import is_picture

T = TypeVar("T", bound=Hashable)

_MOST_PARTS = 4


def with_pictures(sources: list[str]) -> list[str]:
    """Unless a folder is named: `images/` beside each file, or else its own pictures beside it."""
    if any(map(os.path.isdir, sources)):
        return sources
    found: list[Path] = []
    for file in map(Path, sources):
        if (folder := file.parent / "images").is_dir():
            found.append(folder)
            continue
        # The job that reads the file says what is wrong with it.
        with suppress(InvalidInputError, OSError, KeyError, TypeError, AttributeError):
            listed: list[Any] = read_lists(file)["images"]
            names = (file.parent / _parts(image["file_name"])[-1] for image in listed)
            found += [path for path in names if is_picture(path) and path.is_file()]
    return [*sources, *map(str, found)]


def split_sources(sources: Iterable[str]) -> tuple[list[Path], list[Path]]:
    """The COCO files, and the pictures or their folders. A whole upload is one folder."""
    paths = list(map(Path, sources))
    pictures = [path for path in paths if path.is_dir() or is_picture(path)]
    files = [path for path in paths if not (path.is_dir() or is_picture(path))]
    if not files and len(files := [f for path in pictures for f in path.glob("*.json")]) != 1:
        raise InvalidInputError("Name a file in COCO's format.")
    return files, pictures


def _parts(name: str) -> list[str]:
    return name.replace("\\", "/").split("/")


def _forms(name: str) -> Iterator[tuple[str, int]]:
    """From the most exact to the least, each with how much of the path it holds."""
    parts = _parts(fold(unquote(name)))
    yield f"exact {name}", _MOST_PARTS + 2
    yield f"path {'/'.join(parts)}", _MOST_PARTS + 1
    for count in range(min(len(parts), _MOST_PARTS), 0, -1):
        yield f"end {'/'.join(parts[-count:])}", count


class ByName(Generic[T]):
    """Finds what a COCO file means by a file name or, where it gives none, by a number."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._known: defaultdict[str, set[T]] = defaultdict(set)
        for name, thing in named:
            self.add(name, thing)

    def add(self, name: str, thing: T, number: int | str | None = None) -> None:
        number = id_of(name) if number is None else number
        for form in (*dict(_forms(name)), f"number {number}", f"stem {Path(name).stem}"):
            self._known[form].add(thing)

    def find(self, picture: Picture) -> T | None:
        return self.closest(picture)[0]

    def closest(self, picture: Picture) -> tuple[T | None, int]:
        """With a rank, which is higher the more of the name agrees."""
        forms = list(_forms(picture.name))
        if not picture.file_name:
            forms += [(f"number {picture.id}", 0), (f"stem {picture.id}", 0)]
        for form, rank in forms:
            if len(found := self._known.get(form, set())) > 1:
                raise InvalidInputError(f"{len(found):,} different images have this name.")
            if found:
                return next(iter(found)), rank
        return None, 0
