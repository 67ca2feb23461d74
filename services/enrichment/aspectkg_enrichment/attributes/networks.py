"""Knowledge as it is kept: a network of terms, or vectors of words."""

import json
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from aspectkg.formats.thesaurus import match_key
from aspectkg.vectors import Vectors, unit

KIND_OF = frozenset({"broader", "in group", "hypernym", "instance of"})
"""The relations by which a word names a kind of the label."""


@dataclass
class Details:
    """What a thesaurus or WordNet says of a node. Each text comes with its language."""

    terms: list[tuple[str, str]]
    definitions: list[tuple[str, str]] = field(default_factory=list)
    uri: str = ""


def _pack(facts: object, **arrays: NDArray[np.generic]) -> bytes:
    return save({"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays})


class NetworkDraft:
    def __init__(self) -> None:
        self._nodes: dict[str, int] = {}
        self._relations: dict[str, int] = {}
        self._links = array("i")
        self._denied = array("i")
        self.details: dict[str, Details] = {}

    def node(self, name: str) -> int:
        return self._nodes.setdefault(name, len(self._nodes))

    def link(self, start: str, relation: str, end: str, denied: bool = False) -> None:
        kind = self._relations.setdefault(relation, len(self._relations))
        (self._denied if denied else self._links).extend((self.node(end), self.node(start), kind))

    def __len__(self) -> int:
        return len(self._nodes)

    def pack(self) -> bytes:
        shape = (len(self), len(self), max(1, len(self._relations)))
        stated, denied = (
            np.ravel_multi_index(tuple(np.array(links, np.int64).reshape(-1, 3).T), shape)
            for links in (self._links, self._denied)
        )
        links = np.array(np.unravel_index(np.setdiff1d(stated, denied), shape), np.int32)
        details = [vars(self.details[name]) for name in self._nodes if self.details]
        names = [] if details else list(self._nodes)
        facts = {"names": names, "relations": list(self._relations), "details": details}
        return _pack(facts, links=np.ascontiguousarray(links))


class Network:
    def __init__(self, source: str, data: bytes) -> None:
        arrays = load(data)
        facts = json.loads(arrays["facts"].tobytes())
        self.source = source
        self.details = [Details(**node) for node in facts["details"]]
        self._names: list[str] = facts["names"]
        self._relations: list[str] = facts["relations"]
        self._ends, self._starts, self._kinds = arrays["links"]

    def terms(self, node: int) -> list[tuple[str, str]]:
        return self.details[node].terms if self.details else [(self._names[node], "")]

    def name(self, node: int, language: str) -> str:
        ranked = sorted(self.terms(node), key=lambda term: (term[1] != language, term[1] != "en"))
        return ranked[0][0] if ranked else self.details[node].uri

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        nodes = defaultdict(list)
        for node in range(len(self.details or self._names)):
            for key in {match_key(term) for term, _ in self.terms(node)}:
                nodes[key].append(node)
        return dict(nodes)

    def find(self, term: str) -> list[int]:
        return self._by_key.get(match_key(term), [])

    def _neighbours(self, node: int) -> Iterator[tuple[int, str]]:
        span = slice(*np.searchsorted(self._ends, np.array([node, node + 1], np.int32)))
        for other, kind in zip(self._starts[span].tolist(), self._kinds[span], strict=True):
            yield other, self._relations[kind]

    def around(
        self,
        seeds: Sequence[int],
        hops: int,
        language: str,
        relations: Collection[str] | None = None,
    ) -> dict[int, list[str]]:
        """Each node within reach, with its shortest path to a seed."""
        paths = {seed: [self.name(seed, language)] for seed in seeds}
        queue = list(paths)
        for node in queue:
            if len(paths[node]) // 2 == hops:
                break
            for other, relation in self._neighbours(node):
                if other not in paths and (relations is None or relation in relations):
                    paths[other] = [self.name(other, language), relation, *paths[node]]
                    queue.append(other)
        return paths


class WordVectors:
    """A byte for each number, since only directions matter."""

    def __init__(self, data: bytes) -> None:
        arrays = load(data)
        self._rows = {word: row for row, word in enumerate(json.loads(arrays["facts"].tobytes()))}
        self._table = arrays["table"]

    @staticmethod
    def pack(entries: Iterable[tuple[str, Vectors]]) -> bytes | None:
        words, table = [], bytearray()
        for word, vector in entries:
            words.append(match_key(word))
            table += np.rint(127 * vector / (abs(vector).max() or 1)).astype(np.int8).tobytes()
        if not words:
            return None
        return _pack(words, table=np.frombuffer(table, np.int8).reshape(len(words), -1))

    def __call__(self, terms: Sequence[str]) -> Vectors:
        """A phrase that is not listed is the sum of its words. An unknown word is all zeros."""
        found = np.zeros((len(terms), self._table.shape[1]), np.float32)
        for row, key in enumerate(map(match_key, terms)):
            known = [key] if key in self._rows else key.split()
            found[row] = self._table[[self._rows[w] for w in known if w in self._rows]].sum(axis=0)
        return unit(found)
