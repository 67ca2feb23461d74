"""Which contexts are known to be about which section."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from aspectkg.articles import Section, TextLink
from aspectkg.mining.contexts import Context, Paragraphs
from aspectkg.mining.documents import Document
from aspectkg.names import digest, fold
from aspectkg.sentences import sentences

Kind = Literal["section links", "main-article links", "held-back paragraphs", "records"]

_LINKS_PER_SECTION = 2
_PARAGRAPHS_PER_ENTITY = 6
_SHORTEST_PARAGRAPH = 150
_SHORTEST_SENTENCE = 40

_NOTES = """
CREATE TABLE targets (entity, language, outline);
CREATE TABLE places (entity, language, title, anchor, section);
CREATE INDEX by_name ON places (language, title, anchor);
CREATE TABLE links (entity, language, found);
CREATE INDEX by_target ON links (entity, language);
"""
# An article that two sections sum up says nothing about which is meant.
_MEANT = """
SELECT entity, section FROM places WHERE language = ? AND title = ? AND anchor = ? AND entity != ?
GROUP BY entity HAVING count(*) = 1
"""


@dataclass(frozen=True)
class Case:
    kind: Kind
    document: Document
    context: Context
    section: int
    """The true section. Records name only the top-level one."""
    source: str = ""
    """For a link, the entity whose article has it."""
    fragment: str = ""
    passage: Section | None = None
    """The line that a mined context is from, with its links."""
    link: TextLink | None = None
    """The one among them that is the mention."""


def mine(
    targets: Iterable[tuple[Document, Iterable[str]]],
    sources: Iterable[Document],
    documents: Callable[[str], list[Document]],
) -> Iterator[Case]:
    """The cases about `targets`, each given with its names, from their own text and `sources`.

    One entity is in memory at a time, so `documents` is asked for each target again.
    """
    with closing(sqlite3.connect("")) as notes:  # A temporary file.
        notes.executescript(_NOTES)
        for document, names in targets:
            _note_places(notes, document, set(map(fold, names)))
        for document in sources:
            _note_links(notes, document)
        for entity, language, key in notes.execute("SELECT * FROM targets ORDER BY rowid"):
            for document in documents(entity):
                if document.language == language:
                    # Notes on a text that has changed since would name the wrong sections.
                    if _outline(document) == key:
                        yield from _linked(notes, document)
                    yield from held_back(document)


def has_choice(document: Document) -> bool:
    return len(document.tops) > 1


def _outline(document: Document) -> str:
    return digest(*(repr(section.path) for section in document.sections))


def _note_places(notes: sqlite3.Connection, document: Document, titles: set[str]) -> None:
    """A link to `Page#Section` is about that section. So is one to the section's main article."""
    whose = document.entity_id, document.language
    notes.execute("INSERT INTO targets VALUES (?, ?, ?)", (*whose, _outline(document)))
    for index, section in enumerate(document.sections[1:], 1):
        keys = {(title, fold(anchor)) for title in titles for anchor in section.anchors}
        keys |= {(fold(title), "") for title in section.main_articles}
        rows = [(*whose, *key, index) for key in keys]
        notes.executemany("INSERT INTO places VALUES (?, ?, ?, ?, ?)", rows)


def _note_links(notes: sqlite3.Connection, source: Document) -> None:
    for section, link in ((s, x) for s in source.sections for x in s.links):
        key = source.language, fold(link.target), fold(link.fragment), source.entity_id
        for entity, index in notes.execute(_MEANT, key).fetchall():
            start = section.text.rfind("\n", 0, link.start) + 1
            end = section.text.find("\n", link.end)
            passage = excerpt(section, start, end if end >= 0 else len(section.text))
            if section.text[link.start : link.end].strip():
                found = pickle.dumps((index, source.entity_id, passage, _moved(link, -start)))
                notes.execute("INSERT INTO links VALUES (?, ?, ?)", (entity, key[0], found))


def _linked(notes: sqlite3.Connection, target: Document) -> Iterator[Case]:
    direct: dict[tuple[str, str], Case] = {}
    indirect: defaultdict[int, list[Case]] = defaultdict(list)
    query = "SELECT found FROM links WHERE entity = ? AND language = ? ORDER BY rowid"
    for (found,) in notes.execute(query, (target.entity_id, target.language)):
        index, source, passage, link = pickle.loads(found)
        context = Paragraphs(passage.text).around((link.start, link.end), with_mention=True)
        case = Case("section links", target, context, index, source, link.fragment, passage, link)
        if link.fragment:
            direct.setdefault((source, link.fragment), case)
        elif _is_prose(context.paragraph):
            kept = indirect[index]
            kept.append(replace(case, kind="main-article links"))
            kept.sort(key=lambda case: digest(case.context.paragraph))
            del kept[_LINKS_PER_SECTION:]
    yield from direct.values()
    yield from (case for kept in indirect.values() for case in kept)


def excerpt(section: Section, start: int, end: int) -> Section:
    links = [_moved(x, -start) for x in section.links if start <= x.start and x.end <= end]
    return Section(path=section.path, text=section.text[start:end], links=links)


def _moved(link: TextLink, by: int) -> TextLink:
    return link.model_copy(update={"start": link.start + by, "end": link.end + by})


def _is_prose(paragraph: str) -> bool:
    return len(paragraph) >= _SHORTEST_PARAGRAPH and " | " not in paragraph


def held_back(document: Document, most: int = _PARAGRAPHS_PER_ENTITY) -> list[Case]:
    """Takes a paragraph each out of some sections, and asks where in the rest they belong."""
    choices = []
    for index, section in enumerate(document.sections[1:], 1):
        lines = section.text.split("\n")
        if len(lines) > 1 and (prose := list(filter(_is_prose, lines))):
            choices.append((min(prose, key=digest), index))
    chosen = sorted(choices, key=lambda choice: digest(choice[0], "section"))[:most]
    sections = list(document.sections)
    for paragraph, index in chosen:
        sections[index] = _without(sections[index], paragraph)
    rest = replace(document, sections=sections)
    remaining = "\n".join(section.text for section in sections)

    cases = []
    for paragraph, index in chosen:
        spans = sentences(paragraph, len(paragraph))
        long = [(a, b) for a, b in spans if b - a >= _SHORTEST_SENTENCE]
        # The lead may repeat a sentence, and a context is never scored against its own words.
        if long and not any(paragraph[a:b] in remaining for a, b in long):
            span = min(long, key=lambda span: digest(paragraph[span[0] : span[1]]))
            context = Paragraphs(paragraph).around(span, with_mention=False)
            start = document.sections[index].text.index(paragraph)
            passage = excerpt(document.sections[index], start, start + len(paragraph))
            cases.append(Case("held-back paragraphs", rest, context, index, passage=passage))
    return cases


def _without(section: Section, paragraph: str) -> Section:
    start = section.text.index(paragraph)
    size = len(paragraph) + 1
    links = [link for link in section.links if link.end <= start] + [
        _moved(link, -size) for link in section.links if link.start >= start + size
    ]
    text = section.text[:start] + section.text[start + size :]
    return section.model_copy(update={"text": text, "links": links})
