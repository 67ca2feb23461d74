"""Linking examples as eal-dataset-2020 records, with their qrels."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson

from aspectkg.articles import Article, Section, TextLink
from aspectkg.batching import read_ahead
from aspectkg.domain import Entity
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.exports.reading import (
    EVERYTHING,
    Exported,
    OnProgress,
    Selection,
    chosen_entities,
    require_some,
)
from aspectkg.graph import Graph
from aspectkg.mining.cases import Case, excerpt, has_choice, mine
from aspectkg.mining.documents import Document, by_language
from aspectkg.names import digest
from aspectkg.sources import Source
from aspectkg.stored import EntityText
from aspectkg.whole import whole_file

Json = dict[str, Any]

_TEXTS_KEPT = 8


def write_eal(
    graph: Graph, out: Source, selection: Selection = EVERYTHING, *, on_progress: OnProgress = None
) -> Exported:
    """The examples about the chosen entities, from any article. `F.jsonl` gets an `F.qrels`."""
    path, done = Path(out), Exported(out=str(out))
    if path.suffix.lower() != ".jsonl":
        raise InvalidInputError("The file's name must end in .jsonl.")
    if selection.licences:
        raise InvalidInputError("Linking examples have no images, and so no licence to filter by.")
    text_of = lru_cache(_TEXTS_KEPT)(partial(_text, graph))
    chosen = _texts(graph, chosen_entities(graph, selection))
    cases = mine(
        ((d, text.names) for text in chosen for d in _documents(text) if has_choice(d)),
        (d for text in _texts(graph, graph.iter_entities()) for d in _documents(text)),
        lambda entity: _documents(text_of(entity)),
    )
    with (
        whole_file(path) as draft,
        whole_file(path.with_suffix(".qrels")) as qrels_draft,
        draft.open("wb") as records,
        qrels_draft.open("w", encoding="utf-8", newline="\n") as qrels,
    ):
        last = ""
        for case in cases:
            target = text_of(case.document.entity_id)
            record = _record(case, text_of(case.source) if case.source else target, target)
            records.write(orjson.dumps(record) + b"\n")
            for aspect in (candidate["aspect_id"] for candidate in record["candidate_aspects"]):
                qrels.write(f"{record['id']} 0 {aspect} {int(aspect == record['true_aspect'])}\n")
            done.examples += 1
            done.entities += target.entity_id != last
            last = target.entity_id
            if on_progress:
                on_progress(done)
        require_some(done.examples, "linking examples", done)
    return done


def _text(graph: Graph, entity_id: str) -> EntityText:
    try:
        return graph.sections(entity_id)
    except NotFoundError:  # It has been removed meanwhile.
        return EntityText(entity_id=entity_id, names=[], articles=[])


def _texts(graph: Graph, entities: Iterable[Entity]) -> Iterator[EntityText]:
    return read_ahead(lambda entity: _text(graph, entity.id), entities, graph.calls_at_once)


def _documents(text: EntityText) -> list[Document]:
    return by_language(text.entity_id, [Article(**dict(article)) for article in text.articles])


def _record(case: Case, source: EntityText, target: EntityText) -> Json:
    document, passage, context = case.document, case.passage, case.context
    assert passage
    language, page = document.language, _page_id(document.language, document.name)
    articles = [a for text in (source, target) for a in text.articles if a.language == language]
    title = next((a.title for a in source.articles if a.language == language), case.source)
    paragraph = digest(context.paragraph)
    unhashed = "/".join(
        [page, _quoted(document.entity_id), str(case.section), _quoted(case.source), paragraph]
    )
    if case.link:
        unhashed += f"/{case.link.start}"
    true = max(top for top in document.tops if top <= case.section)
    return {
        "unhashed_id": unhashed,
        "id": hashlib.md5(unhashed.encode(), usedforsecurity=False).hexdigest(),
        "context": {
            "target_entity": page,
            "location": _location(language, title, passage.path[:1]) | {"paragraph_id": paragraph},
            "sentence": _around(case, passage, context.sentence),
            "paragraph": _around(case, passage, context.paragraph),
        },
        "true_aspect": f"{page}/{_quoted(document.sections[true].path[0])}",
        "candidate_aspects": list(_candidates(document)),
        "kind": case.kind,
        "source_urls": list(dict.fromkeys(article.url for article in articles if article.url)),
    }


def _candidates(document: Document) -> Iterator[Json]:
    """A top-level section's content has that of its subsections, each under its heading."""
    ends = [*document.tops[1:], len(document.sections)]
    for top, end in zip(document.tops, ends, strict=True):
        content, mentions = "", []
        for section in document.sections[top:end]:
            if len(section.path) > 1:
                content += f"{section.path[-1]}\n"
            mentions += [_mention(document, section, x, len(content)) for x in section.links]
            content += section.text and f"{section.text}\n"
        location = _location(document.language, document.name, document.sections[top].path)
        yield {
            "aspect_id": location["location_id"],
            "aspect_name": document.sections[top].path[0],
            "location": location,
            "aspect_content": {"content": content.removesuffix("\n"), "entities": mentions},
        }


def _around(case: Case, passage: Section, text: str) -> Json:
    """A part of the context's line, with the links in it."""
    latest = case.link.start + len(text) if case.link else None
    start = passage.text.rfind(text, 0, latest)
    part = excerpt(passage, start, start + len(text)) if start >= 0 else Section(path=[])
    target = case.link.start - start if case.link else None
    mentions = [
        _mention(case.document, part, link) | {"target_mention": link.start == target}
        for link in part.links
    ]
    return {"content": text, "entities": mentions}


def _mention(document: Document, section: Section, link: TextLink, shift: int = 0) -> Json:
    return {
        "entity_name": link.target,
        "entity_id": _page_id(document.language, link.target),
        "mention": section.text[link.start : link.end],
        "start": link.start + shift,
        "end": link.end + shift,
    }


def _location(language: str, title: str, headings: list[str]) -> Json:
    parts = [_page_id(language, title), *map(_quoted, headings)]
    return {
        "location_id": "/".join(parts),
        "page_id": parts[0],
        "page_title": title,
        "section_id": parts,
        "section_headings": headings,
    }


def _page_id(language: str, title: str) -> str:
    code = re.match(r"[a-z]{2,3}\b", language)
    return f"{code[0] if code else 'en'}wiki:{_quoted(title)}"


def _quoted(name: str) -> str:
    return quote(name, safe="()")
