"""Reads each file of knowledge once, into an index that is named after its content."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from aspectkg.formats import wordnet
from aspectkg.formats.thesaurus import read_thesaurus
from aspectkg.names import digest
from aspectkg.vectors import Vectors
from aspectkg_enrichment.attributes.networks import Details, Network, NetworkDraft, WordVectors

_FORMAT = "1"
_LONGEST_LINE = 1024 * 1024
_LINES_PER_STEP = 500_000
_MOST_DAMAGED_SHARE = 0.01
_MOST_STRAY_LINES = 2
"""A header and a title, say."""
_OPPOSITES = ("Not", "Antonym", "DistinctFrom")

T = TypeVar("T")
Step = Callable[[], None]
"""Called now and then, so that a cancelled job can stop."""


def _lines(path: Path, step: Step) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise TooLargeError(
                        f"Line {number:,} of {path.name} has over {_LONGEST_LINE:,} characters."
                    )
                if not number % _LINES_PER_STEP:
                    step()
                yield line
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        raise InvalidInputError(f"{path.name} can't be read: {error}") from None


def _parsed(path: Path, step: Step, parse: Callable[[str], T | None], form: str) -> Iterator[T]:
    """Passes over a few lines on which `parse` raises. With more, the file is of another form."""
    number = damaged = latest = 0
    for number, line in enumerate(_lines(path, step), 1):
        try:
            if line.strip() and (entry := parse(line)):
                yield entry
        except (ValueError, TypeError, AttributeError):
            damaged, latest = damaged + 1, number
    if damaged > max(_MOST_STRAY_LINES, _MOST_DAMAGED_SHARE * number):
        raise InvalidInputError(
            f"{damaged:,} lines of {path.name} can't be read, such as line {latest:,}. "
            f"A line has {form}."
        )


def _term(name: str, language: str) -> str:
    """Empty for a node of another language. A bare name is taken to be of this one."""
    if name.startswith("/"):
        name = name.split("/")[3] if name.startswith(f"/c/{language}/") else ""
    return name.replace("_", " ")


def _conceptnet(path: Path, language: str, step: Step) -> bytes | None:
    wanted = f"/c/{language}/"

    def assertion(line: str) -> tuple[str, str, str, float] | None:
        cells = line.rstrip().split("\t")
        if len(cells) != 5 or not cells[1].startswith("/r/"):
            first, relation, second, weight = map(str.strip, cells)
            return first, relation, second, float(weight)
        if cells[2].startswith(wanted) and cells[3].startswith(wanted):
            return cells[2], cells[1], cells[3], float(json.loads(cells[4]).get("weight", 1))
        return None

    draft = NetworkDraft()
    form = "a start, a relation, an end and a weight such as 1.5, between tabs"
    for first, relation, second, weight in _parsed(path, step, assertion, form):
        start, end = _term(first, language), _term(second, language)
        name = relation.removeprefix("/r/")
        if start and end and start != end and weight and not name.startswith(_OPPOSITES):
            draft.link(start, name, end, denied=weight < 0)
            draft.link(end, f"inverse {name}", start, denied=weight < 0)
    return draft.pack() if draft else None


def _numberbatch(path: Path, language: str, step: Step) -> bytes | None:
    width = 0

    def entry(line: str) -> tuple[str, Vectors] | None:
        nonlocal width
        name, numbers = line.split(maxsplit=1)
        if not (word := _term(name, language)):
            return None
        vector = np.array(numbers.split(), np.float32)
        # The header has two fields.
        if (
            len(vector) < 2
            or len(vector) != (width or len(vector))
            or not np.isfinite(vector).all()
        ):
            raise ValueError
        width = len(vector)
        return word, vector

    form = "a word and then its numbers, such as 0.25, between spaces"
    return WordVectors.pack(_parsed(path, step, entry, form))


def _thesaurus(path: Path, _language: str, _step: Step) -> bytes:
    draft = NetworkDraft()
    for uri, concept in read_thesaurus(path).concepts.items():
        draft.node(uri)
        terms = [(label.bare, label.language) for label in concept.labels]
        definitions = [(text, language) for text, language in concept.definitions]
        draft.details[uri] = Details(terms, definitions, uri)
        for relation, others in {
            "broader": concept.broader,
            "in group": concept.groups,
            "narrower": concept.narrower,
            "related": concept.related,
        }.items():
            for other in others:
                draft.link(uri, relation, other)
    return draft.pack()


def _wordnet(folder: Path, _language: str, _step: Step) -> bytes | None:
    draft = NetworkDraft()
    try:
        nouns, senses = wordnet.read_nouns(folder), wordnet.read_senses(folder)
    except ValueError:
        raise InvalidInputError(f"The files in {folder.name} are not WordNet's.") from None
    for synset in nouns.values():
        draft.node(synset.id)
        # "x-rare" keeps a word's rarer senses for labels: in a text, it would mostly mean another.
        terms = [
            (word, "en" if senses.get(word.lower(), [])[:1] == [synset.id] else "x-rare")
            for word in synset.lemmas
        ]
        draft.details[synset.id] = Details(terms, [(synset.gloss, "en")])
        for relation, other in synset.links:
            if other in nouns:
                draft.link(synset.id, relation, other)
                if relation == "hypernym":
                    draft.link(other, "hyponym", synset.id)
    return draft.pack() if draft else None


_READERS: dict[str, Callable[[Path, str, Step], bytes | None]] = {
    "thesaurus": _thesaurus,
    "conceptnet": _conceptnet,
    "numberbatch": _numberbatch,
    "wordnet": _wordnet,
}


def _checksum(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise InvalidInputError(f"{file.name} can't be read: {error.strerror}.") from None


class Library:
    def __init__(self, open_store: Callable[[], BlobStore]) -> None:
        self._open_store = open_store
        self.get = lru_cache(8)(self._load)

    @cached_property
    def _store(self) -> BlobStore:
        return self._open_store()

    def index(self, kind: str, path: Path, language: str, step: Step) -> str:
        files = [path / "data.noun", path / "index.noun"] if kind == "wordnet" else [path]
        kept = language if kind in ("conceptnet", "numberbatch") else ""
        name = f"{kind}-{digest(_FORMAT, kept, *map(_checksum, files))}"
        if not self._store.size(f"knowledge/{name}"):
            if (data := _READERS[kind](path, language, step)) is None:
                raise InvalidInputError(
                    f"{path.name} has nothing in the format of {kind} and the language {language}."
                )
            self._store.put(f"knowledge/{name}", data)
        return name

    def _load(self, name: str) -> Network | WordVectors:
        try:
            data = self._store.get(f"knowledge/{name}")
        except NotFoundError:
            raise NotFoundError(f"The knowledge {name} is not here. Index it again.") from None
        kind = name.partition("-")[0]
        return WordVectors(data) if kind == "numberbatch" else Network(kind, data)
