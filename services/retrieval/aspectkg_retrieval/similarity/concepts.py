"""The default measure: which of WordNet's concepts the image model sees in both pictures."""

import numpy as np
from scipy.sparse import csr_array

from aspectkg.similarity import SharedConcept
from aspectkg.vectors import Vectors, unit
from aspectkg_retrieval.similarity.lexicon import lexicon
from aspectkg_retrieval.similarity.vocabulary import Vocabulary

# `python -m benchmarks.similarity` fits these two.
SHARPNESS = 1.0
PROFILE_WEIGHT = 0.25
_SHOWN = 5
_LEAST_SHARE = 0.003


class Concepts:
    """A signature has a part for the concepts, and one for the profile of all words' scores."""

    def __init__(
        self, vocabulary: Vocabulary, sharpness: float = SHARPNESS, weight: float = PROFILE_WEIGHT
    ) -> None:
        self._vocabulary, self._sharpness, self._weight = vocabulary, sharpness, weight
        known = lexicon()
        self._synsets = list(known.names)
        place = {synset: index for index, synset in enumerate(self._synsets)}
        rows, columns = np.transpose(
            [
                (place[synset], word)
                for word, meant in enumerate(known.words.values())
                for synset in set().union(*map(known.lineage, meant))
            ]
        )
        self._covers = csr_array((np.ones(len(rows), np.float32), (rows, columns)))
        self._by_chance = self._covers.mean(axis=1).astype(np.float32)
        # This keeps the correlation of two profiles, in far fewer numbers than there are words.
        values, axes = np.linalg.eigh((vocabulary.words.T @ vocabulary.words).astype(np.float64))
        self._profile = (axes * np.sqrt(values.clip(0)) @ axes.T).astype(np.float32)

    def signatures(self, images: Vectors) -> Vectors:
        distinctive = images - self._vocabulary.typical_image
        scores = distinctive @ self._vocabulary.words.T
        # Deviations mean the same in every model, which cosines do not.
        odds = np.exp(self._sharpness * scores / scores.std(axis=1, keepdims=True).clip(1e-9))
        mass = (odds / odds.sum(axis=1, keepdims=True)) @ self._covers.T
        evidence = (np.sqrt(mass) - np.sqrt(self._by_chance)).clip(0)
        profile = unit(distinctive @ self._profile) * self._weight**0.5
        return unit(np.hstack([unit(evidence), profile], dtype=np.float32))

    def shared(self, first: Vectors, second: Vectors) -> list[SharedConcept]:
        """Narrow concepts are preferred, and one that is shown stands for those above it."""
        known, shown, implied = lexicon(), list[SharedConcept](), set[str]()
        shares = (first * second)[: len(self._synsets)]
        order = np.argsort(shares * np.log(self._by_chance), kind="stable")
        for index in order[shares[order] >= _LEAST_SHARE]:
            synset = self._synsets[index]
            name = known.names[synset]
            if synset not in implied and all(name != concept.name for concept in shown):
                shown.append(SharedConcept(id=synset, name=name, share=float(shares[index])))
                implied |= known.lineage(synset)
        return shown[:_SHOWN]
