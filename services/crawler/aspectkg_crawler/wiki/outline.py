"""Nests headings, drops the appendices and gives each aspect a path of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from aspectkg.names import numbered
from aspectkg_crawler.wiki.appendix_names import LISTED_LANGUAGES, appendix_name
from aspectkg_crawler.wiki.text import CELL, ITEM, LINE, OUTSIDE
from aspectkg_crawler.wiki.walk import Draft

_MAX_HEADING = 500
_PARAGRAPH = 200
"""More characters than a remark above a list of sources usually has."""
_BACKLINK = re.compile(r"\W{0,9}\w{0,2}\W{0,9}[↑^]\W")
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d\b")


@dataclass
class _Contents:
    """What a section and its subsections are made of. Text is counted in characters."""

    prose: int = 0
    """Paragraphs and table rows."""
    outside: int = 0
    """Lines that cite a work or link to another site."""
    dated: int = 0
    """Other list items with a year, as a reference written without a template has."""
    listed: int = 0
    """The remaining list items."""
    pictures: bool = False
    reference_list: bool = False
    footnote_marks: bool = False

    def add(self, draft: Draft) -> None:
        self.pictures |= bool(draft.placements)
        self.reference_list |= draft.has_reference_list
        self.footnote_marks |= draft.has_footnote_marks
        for line in "".join(draft.parts).split(LINE):
            size = len(" ".join(line.split()).strip(f" {ITEM}{CELL}"))
            is_long_prose = size > 2 * _PARAGRAPH and ITEM not in line
            is_footnote = _BACKLINK.match(line)
            if is_footnote or ((OUTSIDE in line or "ISBN" in line) and not is_long_prose):
                self.outside += size
            elif ITEM not in line or CELL in line:
                self.prose += size
            elif _YEAR.search(line):
                self.dated += size
            else:
                self.listed += size


@dataclass
class _Branch:
    draft: Draft
    children: list["_Branch"] = field(default_factory=list)

    def drafts(self) -> Iterator[Draft]:
        yield self.draft
        for child in self.children:
            yield from child.drafts()

    @cached_property
    def contents(self) -> _Contents:
        contents = _Contents()
        for draft in self.drafts():
            contents.add(draft)
        return contents


def aspects(drafts: list[Draft], language: str) -> Iterator[tuple[list[str], Draft]]:
    """The lead and each section that is content, with its path, in reading order."""
    root = _Branch(drafts[0])
    ancestors = [root]
    for draft in drafts[1:]:
        while ancestors[-1].draft.level >= draft.level:
            ancestors.pop()
        branch = _Branch(draft)
        ancestors[-1].children.append(branch)
        ancestors.append(branch)
    return _paths(root, [], language)


def _paths(branch: _Branch, path: list[str], language: str) -> Iterator[tuple[list[str], Draft]]:
    yield path, branch.draft
    children = _without_appendices(branch.children, language, is_top_level=not path)
    headings = numbered([child.draft.heading[:_MAX_HEADING] for child in children])
    for child, heading in zip(children, headings, strict=True):
        yield from _paths(child, [*path, heading], language)


def _without_appendices(
    siblings: list[_Branch], language: str, is_top_level: bool
) -> list[_Branch]:
    names = [appendix_name(branch.draft.heading) for branch in siblings]
    first_certain = names.index("certain") if "certain" in names else len(names)
    kept: list[_Branch] = []
    for position in reversed(range(len(siblings))):
        branch, name = siblings[position], names[position]
        after_content = is_top_level and (not kept or position >= first_certain)
        if name == "certain":
            drop = (is_top_level and not kept) or not _is_written_out(branch.contents)
        elif name == "possible":
            drop = _looks_like_sources(branch.contents, is_top_level, after_content)
        elif after_content and (language not in LISTED_LANGUAGES or position > first_certain):
            drop = _only_points_elsewhere(branch.contents)
        else:
            drop = branch.draft.has_reference_list and _is_bare(branch.contents)
        if not drop:
            kept.append(branch)
    return kept[::-1]


def _is_written_out(contents: _Contents) -> bool:
    lists = contents.outside + contents.dated + contents.listed
    return contents.prose > max(_PARAGRAPH, lists)


def _looks_like_sources(contents: _Contents, is_top_level: bool, after_content: bool) -> bool:
    """For a name such as "Sources", which a river's springs and a list of books both have."""
    if _is_written_out(contents):
        return False
    if contents.reference_list:
        return True
    if contents.pictures:
        return False
    if after_content and not contents.footnote_marks:
        return True
    own = contents.prose + contents.listed
    if after_content or (is_top_level and not contents.footnote_marks):
        return contents.outside + contents.dated > own
    return contents.outside > own + contents.dated


def _only_points_elsewhere(contents: _Contents) -> bool:
    if contents.pictures or contents.prose > _PARAGRAPH:
        return False
    own = contents.prose + contents.listed
    return contents.outside > own + contents.dated / 2 or _is_bare(contents)


def _is_bare(contents: _Contents) -> bool:
    """Holds a reference list and nothing else."""
    own = contents.prose + contents.listed + contents.dated
    return contents.reference_list and not own and not contents.pictures
