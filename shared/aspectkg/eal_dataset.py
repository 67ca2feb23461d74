"""The records of eal-dataset-2020 (Ramsdell and Dietz, CIKM 2020), as far as linking reads them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from aspectkg.articles import Article, Section, TextLink
from aspectkg.errors import InvalidInputError
from aspectkg.formats.json_lines import read_lines
from aspectkg.linking import Failure
from aspectkg.names import fold, numbered

_SUBHEADING = re.compile(r"(?!.* \| ).{0,99}[^\s.!?:;,。\"”]")
_SHORTEST_PARAGRAPH = 100


class _Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: object) -> object:
        if isinstance(value, dict):
            return {name: item for name, item in value.items() if item is not None}
        return value


class LinkedEntity(_Lenient):
    entity_name: str = ""
    mention: str = ""
    start: int = 0
    end: int = 0
    target_mention: bool | None = None


class AnnotatedText(_Lenient):
    content: str = ""
    entities: list[LinkedEntity] = Field([], fail_fast=True)


class ExampleContext(_Lenient):
    target_entity: str = Field(min_length=1)
    sentence: AnnotatedText = AnnotatedText()
    paragraph: AnnotatedText = AnnotatedText()


class Candidate(_Lenient):
    aspect_id: str = Field(pattern=r"^\S+$")
    aspect_name: str
    aspect_content: AnnotatedText = AnnotatedText()


class Example(_Lenient):
    id: str = Field(pattern=r"^\S+$")
    context: ExampleContext
    candidate_aspects: list[Candidate] = Field(min_length=1, fail_fast=True)
    true_aspect: str | None = None

    def target(self) -> tuple[str, str, str]:
        """The site, language and title in an id such as `enwiki:Water%20quality`."""
        wiki, _, title = self.context.target_entity.partition(":")
        known = re.fullmatch(r"([a-z]{2,3})wiki", wiki) if title else None
        language = known[1] if known else "en"
        title = unquote(title if known else self.context.target_entity)
        return f"{language}.wikipedia.org", language, title

    def article(self) -> Article:
        """The target's article. A top-level section's anchor is its candidate's id."""
        site, language, title = self.target()
        sections = [Section(path=[])]
        candidates = {c.aspect_id: c for c in self.candidate_aspects}.values()
        names = numbered([candidate.aspect_name.strip() or "Untitled" for candidate in candidates])
        for candidate, name in zip(candidates, names, strict=True):
            sections += _sections(candidate, name)
        return Article(site=site, language=language, title=title, sections=sections)


def _sections(candidate: Candidate, name: str) -> list[Section]:
    """Content has its subsections' headings as short lines, each above a paragraph or another."""
    content = candidate.aspect_content
    lines = list(re.finditer(r"\S(?:[^\n]*\S)?", content.content))
    if lines and fold(lines[0][0]) == fold(candidate.aspect_name):
        del lines[0]
    subheadings: list[str] = []
    parts: list[list[re.Match[str]]] = [[]]
    for index, line in enumerate(lines):
        below = lines[index + 1 : index + 3]
        if _SUBHEADING.fullmatch(line[0]) and any(len(x[0]) >= _SHORTEST_PARAGRAPH for x in below):
            subheadings.append(line[0])
            parts.append([])
        else:
            parts[-1].append(line)
    paths = [[name], *([name, subheading] for subheading in numbered(subheadings))]

    sections = []
    mentions = sorted(content.entities, key=lambda entity: -entity.start)
    for path, own in zip(paths, parts, strict=True):
        start, end = (own[0].start(), own[-1].end()) if own else (0, 0)
        links = []
        while mentions and mentions[-1].start < end:
            entity = mentions.pop()
            if start <= entity.start and entity.end <= end:
                span = {"start": entity.start - start, "end": entity.end - start}
                links.append(TextLink(target=entity.entity_name, **span))
        anchors = [candidate.aspect_id] if len(path) == 1 else []
        text = content.content[start:end]
        sections.append(Section(path=path, anchors=anchors, text=text, links=links))
    return sections


def is_example(line: dict[str, Any]) -> bool:
    return "candidate_aspects" in line


def parse_example(line: dict[str, Any]) -> Example:
    try:
        return Example.model_validate(line)
    except ValidationError as error:
        raise InvalidInputError.of_fields(
            error.errors(), "It is no eal-dataset-2020 record"
        ) from None


def read_examples(path: Path, max_line_bytes: int) -> Iterator[Example | Failure]:
    """Streams a plain or compressed file. A bad line is a failure, and the rest goes on."""
    try:
        for line in read_lines(path, max_line_bytes):
            try:
                yield parse_example(line.parse())
            except InvalidInputError as error:
                yield Failure(error=type(error)(f"{line.place}: {error}").info)
    except InvalidInputError as error:
        yield Failure(error=InvalidInputError(f"{path}: {error}").info)
