"""A linear classifier on the frozen encoders' vectors and the zero-shot scores."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from aspectkg.scoring import Floats, softmax
from aspectkg_enrichment.attributes.zero_shot import Reading

_PENALTY = 0.1
Widths = dict[str, int]
"""Which of a reading's `scores`, `text` and `image` are used, and how many numbers each has."""


def widths(readings: Sequence[Reading], parts: Sequence[str]) -> Widths:
    return {part: max(len(getattr(reading, part)) for reading in readings) for part in parts}


def _features(readings: Sequence[Reading], used: Widths) -> Floats:
    features = np.zeros((len(readings), sum(used.values()) + 1))
    features[:, -1], start = 1, 0
    for part, width in used.items():
        for row, reading in enumerate(readings):
            if len(values := getattr(reading, part)) == width:
                features[row, start : start + width] = values
        start += width
    return features


class Head(BaseModel):
    labels: list[str]
    used: Widths
    weights: list[list[float]]
    seen: list[str] = []
    """Digests of the records whose true labels it learned, on which it can't be scored."""

    def shares(self, readings: Sequence[Reading]) -> Floats:
        return softmax(_features(readings, self.used) @ np.array(self.weights))


def fit(labels: list[str], readings: Sequence[Reading], truth: Sequence[int], used: Widths) -> Head:
    from scipy.optimize import minimize

    features, wanted = _features(readings, used), np.eye(len(labels))[list(truth)]
    # Halfway to equal classes, so that rare ones are still predicted.
    counts = wanted @ wanted.sum(axis=0)
    importance = np.sqrt(len(truth) / len(labels) / counts)[:, None]
    shape = (features.shape[1], len(labels))

    def loss(flat: Floats) -> tuple[float, Floats]:
        shares = softmax(features @ flat.reshape(shape))
        error = -(importance * wanted * np.log(shares + 1e-12)).sum() + _PENALTY * flat @ flat
        slope = features.T @ (importance * (shares - wanted))
        return float(error), slope.ravel() + 2 * _PENALTY * flat

    start = np.zeros(shape).ravel()
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    return Head(labels=labels, used=used, weights=best.reshape(shape).round(5).tolist())
