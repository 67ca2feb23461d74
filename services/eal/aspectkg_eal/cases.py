"""Labelled examples: mined from a graph, or read from eal-dataset-2020 records."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from aspectkg.articles import Section, TextLink
from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError
from aspectkg.interfaces import Metadata
from aspectkg.names import digest, fold
from aspectkg.sentences import sentences
from aspectkg_eal import contexts
from aspectkg_eal.contexts import Context, Paragraphs
from aspectkg_eal.documents import Document
from aspectkg_eal.library import Library

Kind = Literal["section links", "main-article links", "held-back paragraphs", "records"]

_LINKS_PER_SECTION = 2
_PARAGRAPHS_PER_ENTITY = 6
_SHORTEST_PARAGRAPH = 150
_SHORTEST_SENTENCE = 40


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


def of_example(example: Example, document: Document) -> Case:
    for top in document.tops:
        if example.true_aspect in document.sections[top].anchors:
            return Case("records", document, contexts.of_example(example), top)
    raise InvalidInputError(f"The true aspect of {example.id} is not among its candidates.")


def mine(metadata: Metadata, library: Library, limit: int) -> list[Case]:
    """Up to `limit` cases, about entities taken in an arbitrary but fixed order."""
    entities = sorted(metadata.versions(None), key=digest)
    targets: list[Document] = []
    room = limit
    for entity in entities:
        if room > 0:
            documents = [d for d in library.documents(entity) if len(d.tops) > 1]
            targets += documents
            room -= len(documents)

    cases = list(_linked(metadata, library, entities, targets))
    cases += [case for document in targets for case in held_back(document)]
    order = {entity: rank for rank, entity in enumerate(entities)}
    return sorted(cases, key=lambda case: order[case.document.entity_id])[:limit]


def _linked(
    metadata: Metadata, library: Library, sources: list[str], targets: list[Document]
) -> Iterator[Case]:
    """A link to `Page#Section` is about that section. So is one to the section's main article."""
    titles = defaultdict(set)
    for name in metadata.names():
        titles[name.entity_id].add(fold(name.name))
    places: defaultdict[tuple[str, str, str], list[tuple[Document, int]]] = defaultdict(list)
    for document in targets:
        for index, section in enumerate(document.sections[1:], 1):
            keys = {(t, fold(a)) for t in titles[document.entity_id] for a in section.anchors}
            for title, anchor in keys | {(fold(title), "") for title in section.main_articles}:
                places[document.language, title, anchor].append((document, index))

    direct: dict[tuple[str, str, str], Case] = {}
    indirect: defaultdict[tuple[Document, int], list[Case]] = defaultdict(list)
    for source in sources:
        for document in library.documents(source):
            for section, link in ((s, x) for s in document.sections for x in s.links):
                found = places.get((document.language, fold(link.target), fold(link.fragment)), [])
                for target, index in found:
                    # An article that two sections sum up says nothing about which is meant.
                    if target.entity_id == source or sum(d is target for d, _ in found) > 1:
                        continue
                    context = _around(section, link)
                    case = Case("section links", target, context, index, source, link.fragment)
                    if link.fragment:
                        direct.setdefault((source, target.entity_id, link.fragment), case)
                    elif _is_prose(context.paragraph):
                        kept = indirect[target, index]
                        kept.append(replace(case, kind="main-article links"))
                        kept.sort(key=lambda case: digest(case.context.paragraph))
                        del kept[_LINKS_PER_SECTION:]
    yield from direct.values()
    yield from (case for kept in indirect.values() for case in kept)


def _around(section: Section, link: TextLink) -> Context:
    start = section.text.rfind("\n", 0, link.start) + 1
    end = section.text.find("\n", link.end)
    paragraph = section.text[start : end if end >= 0 else None]
    return Paragraphs(paragraph).around((link.start - start, link.end - start), with_mention=True)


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
            cases.append(Case("held-back paragraphs", rest, context, index))
    return cases


def _without(section: Section, paragraph: str) -> Section:
    start = section.text.index(paragraph)
    size = len(paragraph) + 1
    links = [link for link in section.links if link.end <= start] + [
        link.model_copy(update={"start": link.start - size, "end": link.end - size})
        for link in section.links
        if link.start >= start + size
    ]
    text = section.text[:start] + section.text[start + size :]
    return section.model_copy(update={"text": text, "links": links})
