"""The paper's measures. Each is the correlation of two vectors, so each gives such vectors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from aspectkg import pictures
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, Vectors, unit
from aspectkg_retrieval.similarity.lexicon import lexicon

_SIDE = 64


def correlating(rows: Vectors) -> Vectors:
    """Rows whose dot product is Pearson's correlation. A constant row gives 0."""
    return unit(rows - rows.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32))


def pixels(data: bytes, settings: Settings) -> tuple[ImageInfo, Vectors]:
    image, info = pictures.decode(data, settings, min_side=4 * _SIDE)
    return info, np.asarray(image.resize((_SIDE, _SIDE)), np.float32).ravel()


def property_matrix(bags: Mapping[str, Sequence[str]]) -> Vectors:
    """ImageNet's classes by properties, scaled as by scikit-learn's `TfidfTransformer`."""
    rows = [bags.get(synset, ()) for synset in lexicon().imagenet]
    columns = {name: index for index, name in enumerate(sorted(set().union(*rows)))}
    counts = np.zeros((len(rows), len(columns)), np.float32)
    for row, bag in zip(counts, rows, strict=True):
        np.add.at(row, [columns[name] for name in bag], 1)
    rarity = 1 + np.log((1 + len(rows)) / (1 + np.count_nonzero(counts, axis=0)))
    return unit((counts * rarity).astype(np.float32))


@cache
def wordnet_matrix() -> Vectors:
    """A property is a relation with its target, a class's own or inherited, that classes share."""
    known = lexicon()
    bags = {
        synset: [" ".join(link) for kind in known.lineage(synset) for link in known.links[kind]]
        for synset in known.imagenet
    }
    users = Counter(name for bag in bags.values() for name in set(bag))
    return property_matrix({s: [n for n in bag if users[n] > 1] for s, bag in bags.items()})


def combined(logs: Vectors, matrix: Vectors) -> Vectors:
    projected = np.exp(logs, dtype=np.float64) @ matrix
    return np.hstack([logs, np.log(projected)], dtype=np.float32)
