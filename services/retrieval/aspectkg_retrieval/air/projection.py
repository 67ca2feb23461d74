"""The paper's model: a projection of the overall image and the aspect's label, side by side."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aspectkg.scoring import Ints
from aspectkg.vectors import Vectors, unit

TEMPERATURE = 0.05
TRUE_IMAGES = 3
_BATCH = 256
_EPOCHS = 5
_LEAST_STEPS = 150
_LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Triples:
    queries: Vectors
    """An overall image and a label in each row."""
    images: Vectors
    owners: Ints
    """The row of `queries` for each image."""


def queries_of(overall: Vectors, labels: Vectors) -> Vectors:
    return np.hstack([np.broadcast_to(overall, labels.shape), labels])


def project(weights: Vectors, queries: Vectors) -> Vectors:
    return unit(queries @ weights)


def fit(triples: Triples, seed: int = 0, on_epoch: Callable[[], None] = lambda: None) -> Vectors:
    """Adam on the paper's contrastive loss, starting as plain CLIP: the label, and no image."""
    size, chance = triples.images.shape[1], np.random.default_rng(seed)
    weights = np.eye(2 * size, size, -size, np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    batches, step = -(-len(triples.images) // _BATCH), 0
    for _ in range(max(_EPOCHS, _LEAST_STEPS // batches)):
        for rows in np.array_split(chance.permutation(len(triples.images)), batches):
            step += 1
            gradient = _gradient(weights, triples, rows)
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            rate = _LEARNING_RATE * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            weights -= rate * mean / (np.sqrt(square) + 1e-8)
        on_epoch()
    return weights


def _gradient(weights: Vectors, triples: Triples, rows: Ints) -> Vectors:
    owners, images = triples.owners[rows], triples.images[rows]
    queries = triples.queries[owners]
    raw = queries @ weights
    lengths = np.linalg.norm(raw, axis=1, keepdims=True)
    projected = raw / lengths
    odds = np.exp((projected @ images.T - 1) / TEMPERATURE)
    own = np.eye(len(rows), dtype=np.float32)
    # Another true image of the same aspect is no negative.
    odds *= (owners[:, None] != owners) + own
    pull = (odds / odds.sum(axis=1, keepdims=True) - own) @ images / (TEMPERATURE * len(rows))
    pull -= projected * (pull * projected).sum(axis=1, keepdims=True)
    gradient: Vectors = queries.T @ (pull / lengths)
    return gradient
