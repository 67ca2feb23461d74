"""From labels to their concepts, and from those to the phrases that speak for each label."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import log1p
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance.Levenshtein import normalized_similarity
from rapidfuzz.process import extractOne

from aspectkg.classifying import Scheme
from aspectkg.formats.thesaurus import match_key
from aspectkg.vectors import Vectors
from aspectkg_enrichment.attributes.networks import KIND_OF, Network
from aspectkg_enrichment.attributes.words import Analyser

Embed = Callable[[Sequence[str]], Vectors]

_DEEPEST = 6
_PER_LEVEL = 0.85
_OTHER_LANGUAGE = 0.85
_SHORTEST_FOREIGN = 5
"""Shorter words, like the French `or`, mostly mean something else in another language."""
_MOST_SENSES = 200
_BREADTH = 0.1
_ALIKE = 0.79
_MISSPELT = 0.5


class Cue(NamedTuple):
    weight: float
    """0 for a mere neighbour, which counts by its similarity to the label."""
    term: str
    source: str
    path: list[str]


@dataclass
class Profile:
    """What is known of a label."""

    label: str
    uri: str = ""
    english: str = ""
    names: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    breadth: int = 0
    """How many kinds of it the thesaurus has."""


def _kinds(network: Network, seeds: Sequence[int], language: str) -> dict[int, list[str]]:
    return network.around(seeds, _DEEPEST, language, KIND_OF)


class Vocabulary:
    def __init__(self, scheme: Scheme, networks: Sequence[Network], embed: Embed) -> None:
        self._scheme, self._language, self._embed = scheme, scheme.language, embed
        self._analyser = Analyser(scheme.language)
        self.profiles = [Profile(label, names=[label]) for label in scheme.labels]
        self.cues: dict[str, dict[int, Cue]] = defaultdict(dict)
        """By a phrase's key, and then by the label's position."""
        for index, label in enumerate(scheme.labels):
            self._add(index, Cue(1, label, "label", []))
        for network in networks:
            for index, seeds in enumerate(self._seeds(network)):
                if seeds and network.source == "thesaurus":
                    self._describe(self.profiles[index], network, seeds)
                for cue in self._cues(network, seeds):
                    self._add(index, cue)
        if scheme.method == "combined":
            self._settle()
        self.cues = dict(self.cues)
        self._spellings: dict[str, dict[str, tuple[int, Cue]]] = defaultdict(dict)
        for key, cues in self.cues.items():
            for index, cue in cues.items():
                if cue.weight and len(cues) == 1 and " " not in key:
                    self._spellings[key[0]][match_key(cue.term)] = (index, cue)

    def spelt_like(self, word: str) -> dict[int, Cue]:
        """For slips of the pen, other endings, and cognates in languages that no source has."""
        key = match_key(word)
        if len(key) < _SHORTEST_FOREIGN or not (near := self._spellings.get(key[0])):
            return {}
        found = extractOne(key, list(near), scorer=normalized_similarity, score_cutoff=_ALIKE)
        if not found:
            return {}
        index, cue = near[found[0]]
        path = [word, "spelt like", *(cue.path or [cue.term])]
        return {index: cue._replace(weight=cue.weight * _MISSPELT, path=path)}

    def _add(self, index: int, cue: Cue) -> None:
        if key := self._analyser.key(cue.term):
            old = self.cues[key].get(index)
            if not old or (cue.weight, -len(cue.path)) > (old.weight, -len(old.path)):
                self.cues[key][index] = cue

    def _settle(self) -> None:
        """A phrase speaks only for the labels to which it is nearest."""
        for key, cues in self.cues.items():
            best = max(cue.weight for cue in cues.values())
            self.cues[key] = {index: cue for index, cue in cues.items() if cue.weight == best}

    def _cues(self, network: Network, seeds: Sequence[int]) -> Iterator[Cue]:
        near = network.around(seeds, self._scheme.hops, self._language)
        kinds = _kinds(network, seeds, self._language) if self._scheme.method == "combined" else {}
        for node, path in (near | kinds).items():
            weight = 0.95 * _PER_LEVEL ** (len(path) // 2) if node in kinds else 0
            for term, language in network.terms(node):
                route = path if term == path[0] else [term, "name of", *path]
                if language in (self._language, ""):
                    yield Cue(weight, term, network.source, route)
                elif weight and language != "x-rare" and len(term) >= _SHORTEST_FOREIGN:
                    yield Cue(weight * _OTHER_LANGUAGE, term, network.source, route)

    def _describe(self, profile: Profile, network: Network, seeds: Sequence[int]) -> None:
        own = [network.details[seed] for seed in seeds]
        profile.uri, profile.english = own[0].uri, network.name(seeds[0], "en")
        profile.breadth = len(_kinds(network, seeds, self._language))
        wanted = (self._language, "")
        profile.names += [text for node in own for text, tag in node.terms if tag in wanted]
        profile.definitions += [text for n in own for text, tag in n.definitions if tag in wanted]

    def _seeds(self, network: Network) -> list[list[int]]:
        labels = self._scheme.labels
        if network.source == "thesaurus":
            return self._concepts(network)
        senses = [network.find(label) for label in labels]
        if network.source == "wordnet" and self._scheme.method == "combined":
            context = self._embed([", ".join(labels)])[0]
            for index, found in enumerate(senses):
                if glosses := [network.details[node].definitions[0][0] for node in found]:
                    senses[index] = [found[int(np.argmax(self._embed(glosses) @ context))]]
        return senses

    def _concepts(self, network: Network) -> list[list[int]]:
        """The concepts of each label's name. Failing those, `gold` may stand for `gold thread`."""
        labels, language = self._scheme.labels, self._language
        terms = [
            (node, self._analyser.key(term), tag in (language, ""), term)
            for node in range(len(network.details))
            for term, tag in network.terms(node)
        ]
        named, holding = [], []
        for label in labels:
            key = self._analyser.key(label)
            equal = [(node, own, term) for node, other, own, term in terms if other == key]
            # A collection has no definition, and only groups the concept that is meant.
            equal.sort(
                key=lambda it: (
                    not network.details[it[0]].definitions,
                    match_key(it[2]) != match_key(label),
                    not it[1],
                )
            )
            named.append(list(dict.fromkeys(node for node, _, _ in equal)))
            exact = any(own for _, own, _ in equal)
            partly = [(n, own) for n, other, own, _ in terms if key and f" {key}" in f" {other}"]
            within = {node for node, own in partly if own} or {node for node, _ in partly}
            holding.append([] if exact else sorted(within)[:_MOST_SENSES])
        if not any(holding):
            return named
        vectors = [
            self._embed([network.name(node, language) for node in partial or whole] or [label])
            for label, whole, partial in zip(labels, named, holding, strict=True)
        ]
        for index, nodes in enumerate(holding):
            if not nodes:
                continue
            # The right sense is like the label, like the other labels' senses, and general.
            own, others = vectors[index], vectors[:index] + vectors[index + 1 :]
            fit = own @ self._embed([labels[index]])[0]
            fit += np.mean([(own @ other.T).max(axis=1) for other in others], axis=0)
            fit += [_BREADTH * log1p(len(_kinds(network, [node], language))) for node in nodes]
            fit -= [_BREADTH * network.name(node, language).count(" ") for node in nodes]
            same = network.find(network.name(nodes[int(fit.argmax())], "en"))
            same = sorted(same, key=lambda node: not network.details[node].definitions)
            named[index] = list(dict.fromkeys([*same, *named[index]]))
        return named
