"""The texts that describe an entity's aspects, in the images' space."""

import io
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import TypeVar

import numpy as np
from cachetools import LRUCache

from aspectkg.articles import Article
from aspectkg.blobs import BlobStore, derived_folder
from aspectkg.errors import NotFoundError, UnavailableError
from aspectkg.interfaces import Embedder
from aspectkg.names import digest, fold
from aspectkg.sentences import sentences
from aspectkg.vectors import IMAGES, Vectors

T = TypeVar("T")
Key = tuple[str, ...]
"""A path, folded."""

_LONGEST_SENTENCE = 300
_SENTENCES_PER_ASPECT = 64
_SENTENCES_PER_ENTITY = 1024
_HEADINGS_PER_ASPECT = 32
_REMEMBERED_TEXTS = 30_000


def key_of(path: Sequence[str]) -> Key:
    return tuple(map(fold, path))


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most so many, evenly spaced."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


@dataclass
class Outline:
    """An entity's text by section, from the articles in its main language."""

    entity_id: str
    name: str
    language: str = "en"
    paths: dict[Key, list[str]] = field(default_factory=dict)
    texts: dict[Key, str] = field(default_factory=dict)

    @classmethod
    def of(cls, entity_id: str, articles: Sequence[Article]) -> "Outline":
        outline = cls(entity_id, articles[0].title, articles[0].language)
        for article in (article for article in articles if article.language == outline.language):
            for section in article.sections:
                outline.add(section.path, section.text)
        return outline

    def note(self, path: list[str]) -> None:
        """A place in another language's article, or one that is gone, is no rival aspect."""
        if (key := key_of(path)) not in self.paths:
            self.paths[key] = path

    def add(self, path: list[str], text: str = "") -> None:
        key = key_of(path)
        self.paths.setdefault(key, path)
        self.texts[key] = f"{self.texts.get(key, '')}\n{text}".strip()

    @cached_property
    def tops(self) -> list[Key]:
        return [key for key in self.texts if len(key) == 1]

    @cached_property
    def beneath(self) -> dict[Key, str]:
        """Each section's text with that of its subsections."""
        parts: defaultdict[Key, list[str]] = defaultdict(list)
        for key, text in self.texts.items():
            for depth in range(min(len(key), 1), len(key) + 1):
                parts[key[:depth]].append(text)
        return {key: "\n".join(own) for key, own in parts.items()}

    def full(self) -> list[tuple[Key, str]]:
        """Each sentence stands alone: a picture shows one of them, and not their average."""
        headings: defaultdict[Key, list[tuple[Key, str]]] = defaultdict(list)
        said: defaultdict[Key, list[tuple[Key, str]]] = defaultdict(list)
        for key in self.texts:
            headings[key[:1]].append((key, self._heading(key)))
            said[key[:1]] += [(key, sentence) for sentence in self._sentences(key)]
        most = min(_SENTENCES_PER_ASPECT, max(2, _SENTENCES_PER_ENTITY // len(headings)))
        return [
            line
            for top in headings
            for line in (
                *spread(headings[top], min(most, _HEADINGS_PER_ASPECT)),
                *spread(said[top], most),
            )
        ]

    def brief(self, keys: Collection[Key]) -> list[tuple[Key, str]]:
        """The heading and first sentence of these sections."""
        return [
            (key, text)
            for key in self.texts
            if key in keys
            for text in (self._heading(key), *self._sentences(key)[:1])
        ]

    def _heading(self, key: Key) -> str:
        return ", ".join([self.name, *self.paths[key]])[:_LONGEST_SENTENCE]

    def _sentences(self, key: Key) -> list[str]:
        text = self.texts[key]
        return [text[start:end] for start, end in sentences(text, _LONGEST_SENTENCE)]


@dataclass(frozen=True)
class Description:
    outline: Outline
    owners: list[Key]
    vectors: Vectors

    @cached_property
    def _rows(self) -> dict[Key, list[int]]:
        rows: defaultdict[Key, list[int]] = defaultdict(list)
        for row, key in enumerate(self.owners):
            for depth in range(len(key) + 1):
                rows[key[:depth]].append(row)
        return rows

    @property
    def tops(self) -> list[Key]:
        return [key for key in self.outline.tops if key in self._rows]

    def rows(self, key: Key) -> list[int]:
        """The texts of a section and its subsections or, if none was chosen, of the one above."""
        return self._rows[key] if key in self._rows else self.rows(key[:-1])


class Describer:
    def __init__(self, embedder: Embedder, blobs: BlobStore) -> None:
        self._embedder = embedder
        self._blobs = blobs
        self._known: LRUCache[str, Vectors] = LRUCache(_REMEMBERED_TEXTS)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        known = self._recall(texts)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, self._embedder.embed_queries(new), strict=True))
        with self._lock:
            self._known.update(known)
        return np.array([known[text] for text in texts], np.float32)

    def describe(self, outline: Outline, lines: Sequence[tuple[Key, str]]) -> Description:
        return Description(outline, [key for key, _ in lines], self.embed([t for _, t in lines]))

    def stored(self, outline: Outline, lines: Sequence[tuple[Key, str]], kind: str) -> Description:
        """The same, kept beside the entity's other derived files for other processes."""
        texts = [text for _, text in lines]
        prefix = f"{derived_folder(outline.entity_id)}/{kind}-"
        key = f"{prefix}{digest(self._embedder.models()[IMAGES], *texts)}.npy"
        if len(self._recall(texts)) < len(set(texts)):
            try:
                vectors = np.load(io.BytesIO(self._blobs.get(key)))
                with self._lock:
                    self._known.update(zip(texts, vectors, strict=True))
            except (NotFoundError, ValueError, EOFError):
                self._store(prefix, key, self.embed(texts))
        return self.describe(outline, lines)

    def anything(self) -> Vectors:
        """What pictures are commonly of, to tell an image that fits from one that fits all."""
        return self.embed(files(__package__).joinpath("anything.txt").read_text().splitlines())

    def _recall(self, texts: Sequence[str]) -> dict[str, Vectors]:
        with self._lock:
            return {text: self._known[text] for text in texts if text in self._known}

    def _store(self, prefix: str, key: str, vectors: Vectors) -> None:
        file = io.BytesIO()
        np.save(file, vectors)
        with suppress(UnavailableError):  # A read-only graph still answers.
            older = self._blobs.keys(prefix.rpartition("/")[0])
            self._blobs.delete(name for name in older if name.startswith(prefix))
            self._blobs.put(key, file.getvalue())
