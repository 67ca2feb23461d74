"""Reads each file of knowledge once, into an index that is named after its content."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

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
_OPPOSITES = ("Not", "Antonym", "DistinctFrom")

Step = Callable[[], None]
"""Called now and then, so that a cancelled job can stop."""


def _lines(path: Path, step: Step) -> Iterator[str]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise TooLargeError(f"Line {number:,} of {path.name} is too long.")
                if not number % _LINES_PER_STEP:
                    step()
                yield line
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        raise InvalidInputError(f"{path.name} can't be read: {error}") from None


def _term(name: str, language: str) -> str:
    """Empty for a node of another language. A bare name is taken to be of this one."""
    if name.startswith("/"):
        name = name.split("/")[3] if name.startswith(f"/c/{language}/") else ""
    return name.replace("_", " ")


def _assertions(lines: Iterable[str], language: str) -> Iterator[tuple[str, str, str, float]]:
    wanted = f"/c/{language}/"
    for line in lines:
        cells = line.rstrip().split("\t")
        try:
            if len(cells) == 5 and cells[2].startswith(wanted) and cells[3].startswith(wanted):
                yield cells[2], cells[1], cells[3], float(json.loads(cells[4]).get("weight", 1))
            elif len(cells) == 4:
                yield cells[0], cells[1], cells[2], float(cells[3])
        except (ValueError, TypeError, AttributeError):
            continue  # The header, or a damaged line.


def _conceptnet(path: Path, language: str, step: Step) -> bytes | None:
    draft = NetworkDraft()
    for first, relation, second, weight in _assertions(_lines(path, step), language):
        start, end = _term(first, language), _term(second, language)
        name = relation.removeprefix("/r/")
        if start and end and start != end and weight and not name.startswith(_OPPOSITES):
            draft.link(start, name, end, denied=weight < 0)
            draft.link(end, f"inverse {name}", start, denied=weight < 0)
    return draft.pack() if draft else None


def _numberbatch(path: Path, language: str, step: Step) -> bytes | None:
    def entries() -> Iterator[tuple[str, Vectors]]:
        width = 0
        for line in _lines(path, step):
            name, _, numbers = line.strip().partition(" ")
            if " " in numbers and (word := _term(name, language)):  # The header has two fields.
                try:
                    vector = np.array(numbers.split(), np.float32)
                except ValueError:
                    continue
                width = width or len(vector)
                if len(vector) == width and np.isfinite(vector).all():
                    yield word, vector

    return WordVectors.pack(entries())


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
