"""How strongly a record speaks for each label, with no labelled example."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aspectkg.classifying import Described, Evidence, Scheme
from aspectkg.errors import InvalidInputError
from aspectkg.scoring import Floats, softmax
from aspectkg.vectors import Vectors, unit
from aspectkg_enrichment.attributes.cues import Cue, Embed, Vocabulary
from aspectkg_enrichment.attributes.networks import Network, WordVectors
from aspectkg_enrichment.attributes.words import Analyser, Phrase, tidy

ENOUGH = 0.3
"""The weight that one piece of evidence needs for an answer."""

# An encoder puts all that it doesn't understand in one corner, rare labels too. These lie there.
_NONSENSE = ["xqzt", "blorf", "tavelum", "mirosta", "kendrap", "sulvani", "obrenc"]
_ANY_PICTURE = ["a photo.", "a photo of something."]
_SHORTEST_WORD = 4
_WORD_SIMILARITY = 0.8
_WORD_SLOPE = 2.0
_NEIGHBOUR = 0.15
_MOST_BY_SIMILARITY = 0.6
_TEXT_SLOPE = 1.0
_TEXT_MARGIN = 0.15
_FURTHER = 0.3
_LATER = 0.1
_CLIP_SCALE = 100
_PICTURE_MARGIN = 0.02
"""By how much a label must fit a picture better than a caption that says nothing."""
_OPENING = 400
"""The characters of a text that the encoder reads. Names are looked for in all of it."""
_DECISIVE = 0.25
_DENIED = 1.0


@dataclass
class Reading:
    """Of one record, with the labels in the scheme's order."""

    scores: Floats
    evidence: list[list[Evidence]]
    text: Vectors = field(default_factory=lambda: np.empty(0, np.float32))
    image: Vectors = field(default_factory=lambda: np.empty(0, np.float32))

    @property
    def strengths(self) -> Floats:
        return np.array([max((e.weight for e in found), default=0) for found in self.evidence])

    @property
    def decided(self) -> bool:
        second, first = np.sort(self.scores)[-2:]
        return bool(self.strengths.max() > _MOST_BY_SIMILARITY and first - second >= _DECISIVE)


def _lead(similarities: Vectors, floor: Vectors) -> Vectors:
    """By how much each label is nearer than every other label, and than the row's floor."""
    ranked = np.sort(similarities, axis=1)
    rival = np.where(similarities == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    return np.asarray(similarities - np.maximum(rival, floor[:, None]))


def _drop_denied(phrases: list[Phrase], named: dict[str, dict[int, Cue]]) -> set[int]:
    """Takes out the names that are denied, and gives the labels that no other phrase names."""
    denied = {index for p in phrases if p.denied for index in named[p.words.casefold()]}
    if denied:
        phrases[:] = [p for p in phrases if not (p.denied and named[p.words.casefold()])]
        denied -= {index for p in phrases for index in named[p.words.casefold()]}
    return denied


class ZeroShot:
    def __init__(
        self,
        scheme: Scheme,
        knowledge: Sequence[Network | WordVectors],
        embed: Embed,
        embed_queries: Embed,
    ) -> None:
        self._scheme, self._embed, self._embed_queries = scheme, embed, embed_queries
        self._networks = [source for source in knowledge if isinstance(source, Network)]
        self._numberbatch = next((k for k in knowledge if isinstance(k, WordVectors)), None)
        vocabulary = Vocabulary(scheme, self._networks, embed)
        self.profiles, self._cues = vocabulary.profiles, vocabulary.cues
        self._spelt_like = vocabulary.spelt_like
        self._labels = embed(scheme.labels)
        self._nonsense = embed(_NONSENSE)
        self._meanings = np.array(
            [unit(embed([*p.names, *p.definitions]).mean(axis=0)) for p in self.profiles]
        )

    def read(self, records: Sequence[Described], with_vectors: bool = False) -> list[Reading]:
        """The encoder, which is slow, reads only the records that names leave undecided."""
        analyser, paper = Analyser(self._scheme.language), self._scheme.method == "paper"
        texts = [[text for text in dict.fromkeys(map(tidy, r.texts)) if text] for r in records]
        found = {text: list(analyser.phrases(text, self._cues)) for own in texts for text in own}
        phrases = [[phrase for text in own for phrase in found[text]] for own in texts]
        keys = {phrase.words.casefold(): phrase.key for own in phrases for phrase in own}
        named = {words: self._named(words, key) for words, key in keys.items()}
        denied = [set() if paper else _drop_denied(own, named) for own in phrases]
        readings = [self._by_words(own, named) for own in phrases]
        undecided = [row for row, one in enumerate(readings) if paper or not one.decided]
        unnamed = {p.words.casefold() for row in undecided for p in phrases[row]}
        weights = named | self._by_similarity({w: keys[w] for w in sorted(unnamed) if not named[w]})
        for row in undecided:
            readings[row] = self._by_words(phrases[row], weights)
        if paper:
            return readings
        encoded = [row for row in (range(len(texts)) if with_vectors else undecided) if texts[row]]
        openings = [text[:_OPENING] for row in encoded for text in texts[row]]
        vectors = dict(zip(openings, self._embed(openings), strict=True))
        open_rows = set(undecided)
        for row in encoded:
            rows = np.array([vectors[text[:_OPENING]] for text in texts[row]])
            readings[row].text = unit(rows.mean(axis=0))
            if row in open_rows:
                self._by_meaning(readings[row], rows)
        if any(record.image_vectors for record in records):
            self._by_pictures(readings, records)
        for reading, labels in zip(readings, denied, strict=True):
            for index in labels:  # The encoder finds "not gold" very like gold.
                reading.evidence[index] = []
                reading.scores[index] = min(reading.scores[index], 0) - _DENIED
        return readings

    def _named(self, words: str, key: str) -> dict[int, Cue]:
        if key not in self._cues and self._scheme.method == "combined":
            return self._spelt_like(words)
        return {index: cue for index, cue in self._cues.get(key, {}).items() if cue.weight}

    def _by_similarity(self, keys: dict[str, str]) -> dict[str, dict[int, Cue]]:
        """What the phrases that name no label say for each."""
        cues = {words: self._cues.get(key, {}) for words, key in keys.items()}
        by_encoder = self._scheme.method == "combined" or not self._networks
        weights: dict[str, dict[int, Cue]] = {words: {} for words in cues}
        unsure = [
            words
            for words, own in cues.items()
            if own or (by_encoder and len(words) >= _SHORTEST_WORD and words.isalpha())
        ]
        if not unsure:
            return weights
        terms = [min((cue.term for cue in cues[w].values()), default=w).casefold() for w in unsure]
        near, floor = self._similarities(terms)
        leads = _lead(near, floor)
        for words, similar, lead in zip(unsure, near.tolist(), leads.tolist(), strict=True):
            best = int(np.argmax(lead))
            if by_encoder and similar[best] >= _WORD_SIMILARITY and lead[best] > 0:
                weight = min(_MOST_BY_SIMILARITY, _WORD_SLOPE * lead[best])
                path = [words, "resembles", self._scheme.labels[best]]
                weights[words][best] = Cue(weight, words, "encoder", path)
            for index, cue in cues[words].items():
                if self._scheme.method == "paper" and similar[index] > 0:
                    weights[words][index] = cue._replace(weight=similar[index])
                elif lead[index] > 0:
                    weight = min(_MOST_BY_SIMILARITY, _NEIGHBOUR + lead[index] / 2)
                    alone = weights[words].get(index, cue).weight
                    weights[words][index] = cue._replace(weight=max(weight, alone))
        return weights

    def _similarities(self, terms: Sequence[str]) -> tuple[Vectors, Vectors]:
        """To each label, and the similarity below which one means nothing."""
        if self._numberbatch and (labels := self._numberbatch(self._scheme.labels)).any(1).all():
            return self._numberbatch(terms) @ labels.T, np.zeros(len(terms), np.float32)
        vectors = self._embed(terms)
        return vectors @ self._labels.T, (vectors @ self._nonsense.T).max(axis=1)

    def _by_words(self, phrases: Sequence[Phrase], weights: dict[str, dict[int, Cue]]) -> Reading:
        found: list[dict[str, Evidence]] = [{} for _ in self.profiles]
        scores = np.zeros(len(found))
        paper = self._scheme.method == "paper"
        strong = 0
        for phrase in phrases:
            cues = weights[phrase.words.casefold()]
            for index, cue in cues.items():
                scores[index] += cue.weight if paper else 0
                # A description names what matters most first.
                weight = cue.weight if paper else cue.weight * (1 - _LATER * min(strong, 2))
                found[index].setdefault(
                    phrase.key,
                    Evidence(words=phrase.words, source=cue.source, path=cue.path, weight=weight),
                )
            strong += any(cue.weight > _MOST_BY_SIMILARITY for cue in cues.values())
        evidence = [sorted(own.values(), key=lambda e: -e.weight) for own in found]
        if not paper:
            # Many faint hints must not outweigh the label's own name.
            scores += [sum(e.weight * _FURTHER**n for n, e in enumerate(own)) for own in evidence]
        return Reading(scores, evidence)

    def _by_meaning(self, reading: Reading, texts: Vectors) -> None:
        near = texts @ self._meanings.T
        reading.scores += _TEXT_SLOPE * (near - near.mean(axis=1, keepdims=True)).mean(axis=0)
        leads = _lead(near, (texts @ self._nonsense.T).max(axis=1)).max(axis=0)
        for index in np.flatnonzero(leads >= _TEXT_MARGIN):
            weight = min(_MOST_BY_SIMILARITY, ENOUGH * float(leads[index]) / _TEXT_MARGIN)
            reading.evidence[index].append(Evidence(words="", source="encoder", weight=weight))

    def _by_pictures(self, readings: Sequence[Reading], records: Sequence[Described]) -> None:
        names = [f"a photo of {profile.english or profile.label}." for profile in self.profiles]
        prompts = self._embed_queries([*names, *_ANY_PICTURE])
        for reading, record in zip(readings, records, strict=True):
            if not record.image_vectors:
                continue
            if any(len(vector) != prompts.shape[1] for vector in record.image_vectors):
                raise InvalidInputError(f"An image's vector must have {prompts.shape[1]} numbers.")
            reading.image = unit(np.array(record.image_vectors, np.float32).mean(axis=0))
            fits = (prompts @ reading.image).astype(float)
            fits[len(names) :] += _PICTURE_MARGIN
            shares = softmax(_CLIP_SCALE * fits)[: len(names)]
            reading.scores += _MOST_BY_SIMILARITY * shares
            if (weight := _MOST_BY_SIMILARITY * float(shares.max())) >= ENOUGH:
                seen = Evidence(words="", source="image", weight=weight)
                reading.evidence[int(shares.argmax())].append(seen)
