"""Builds the sections of a user's own entity from paths that come in any order."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aspectkg.articles import Placement, Section
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.names import first_spellings, fold

MAX_ASPECT_DEPTH = 16
DEFAULT_LANGUAGE = "en"

_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f]")


def check_depth(depth: int) -> None:
    if depth > MAX_ASPECT_DEPTH:
        raise TooLargeError(f"Aspects are nested more than {MAX_ASPECT_DEPTH} deep.")


def part_name(path: Path) -> str:
    """The same for every build of one list or tree, and different for any other."""
    return os.fsencode(path.resolve()).decode(errors="backslashreplace")


def tidy(name: str) -> str:
    return " ".join(_CONTROLS.sub(" ", name).split())


def distinct(names: Sequence[str]) -> list[str]:
    return first_spellings(map(tidy, names))


@dataclass
class Outline:
    """Headings that differ only in case or spacing are one aspect, spelled as it first was."""

    path: list[str] = field(default_factory=list)
    _texts: dict[str, None] = field(default_factory=dict)
    _images: list[Placement] = field(default_factory=list)
    _children: dict[str, "Outline"] = field(default_factory=dict)

    def add(self, path: Sequence[str], text: str = "", images: Sequence[Placement] = ()) -> None:
        check_depth(len(path))
        headings = [tidy(heading) for heading in path]
        if not all(map(fold, headings)):
            raise InvalidInputError("An aspect's name is blank.")
        node = self
        for heading in headings:
            node = node._children.setdefault(fold(heading), Outline([*node.path, heading]))
        # A table repeats an aspect's text on each of its rows.
        if text := "\n".join(filter(None, map(tidy, text.splitlines()))):
            node._texts[text] = None
        node._images += images

    def sections(self) -> Iterator[Section]:
        yield Section(path=self.path, text="\n".join(self._texts), images=self._images)
        for child in self._children.values():
            yield from child.sections()
