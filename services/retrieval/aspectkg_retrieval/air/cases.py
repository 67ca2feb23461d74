"""A graph's entities as examples to train and score on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aspectkg.scoring import Floats
from aspectkg.vectors import Vectors
from aspectkg_retrieval.air import fitting, projection
from aspectkg_retrieval.air.belonging import Background, Doubts, Trial
from aspectkg_retrieval.air.descriptions import Description, Key, key_of
from aspectkg_retrieval.air.galleries import Gallery, Scorer, is_trusted
from aspectkg_retrieval.air.projection import Triples

Truth = NDArray[np.bool_]
"""Which image is in which aspect."""


@dataclass(frozen=True)
class Case:
    gallery: Gallery
    description: Description
    keys: list[Key]
    """The illustrated top-level aspects."""
    linked: Truth
    placed: Truth
    """By editors and other people, and so independently of any model."""
    labels: Vectors
    queries: Vectors

    @classmethod
    def of(cls, gallery: Gallery, description: Description, scorer: Scorer) -> "Case":
        keys = gallery.illustrated
        linked, placed = np.zeros((2, len(gallery.ids), len(keys)), bool)
        for link in (link for link in gallery.links if key_of(link.path[:1]) in keys):
            cell = gallery.rows[link.image_id], keys.index(key_of(link.path[:1]))
            linked[cell] = True
            placed[cell] |= is_trusted(link)
        labels, queries = scorer.labels(gallery.outline, keys), scorer.queries(gallery, keys)
        return cls(gallery, description, keys, linked, placed, labels, queries)

    @property
    def clip(self) -> Floats:
        return (self.gallery.vectors @ self.labels.T).astype(np.float64)

    @property
    def paper_truth(self) -> Truth:
        """Of each aspect's images, the three that CLIP finds most like its label."""
        ranks = np.argsort(np.argsort(-np.where(self.linked, self.clip, -2), axis=0), axis=0)
        return self.linked & (ranks < projection.TRUE_IMAGES)

    def logits(self, scorer: Scorer, captions: bool = False) -> Floats:
        """As in a rating, every aspect competes for an image, whether it is illustrated or not."""
        gallery, tops = self.gallery, self.description.tops
        logits = scorer.logits(gallery, self.description, tops, gallery.vectors)
        if captions:
            logits += fitting.caption_logits(gallery.outline, tops, gallery.captions)
        return fitting.log_shares(logits)[:, [tops.index(key) for key in self.keys]]


def triples(cases: Sequence[Case]) -> Triples:
    images, owners, start = [], [], 0
    for case in cases:
        rows, columns = np.nonzero(case.paper_truth)
        images.append(case.gallery.vectors[rows])
        owners.append(start + columns)
        start += len(case.keys)
    queries = np.vstack([case.queries for case in cases])
    return Triples(queries, np.vstack(images), np.concatenate(owners))


def trial(
    case: Case, strangers: Vectors, scorer: Scorer, background: Background, seed: int
) -> Trial:
    """Foreign images land in aspects as often as true ones do."""
    gallery, description, chance = case.gallery, case.description, np.random.default_rng(seed)
    rows, columns = np.nonzero(case.placed)
    tops = description.tops
    own = np.array([tops.index(case.keys[column]) for column in columns])
    true = gallery.vectors[rows]
    foreign = strangers[chance.integers(len(strangers), size=4 * len(rows))]

    def doubts(images: Vectors, places: NDArray[np.int64]) -> Doubts:
        logits = scorer.logits(gallery, description, tops, images)
        return Doubts.of(description, background, images, [tops[n] for n in places], logits)

    right = np.zeros((len(rows), len(tops)), bool)
    right[:, [tops.index(key) for key in case.keys]] = case.placed[rows]
    wrong = np.where(right, -1, chance.random(right.shape)).argmax(axis=1)
    each, best = (
        np.arange(len(rows)),
        scorer.logits(gallery, description, tops, true).argmax(axis=1),
    )
    can = ~right[each, wrong]
    return Trial(
        true=doubts(true, own),
        foreign=doubts(foreign, chance.choice(own, len(foreign))),
        misplaced=doubts(true[can], wrong[can]),
        mendable=right[each, best][can],
    )
