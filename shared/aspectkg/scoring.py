"""Splitting by entity, scoring rankings, and deciding whether a new model is better."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from aspectkg.names import digest

T = TypeVar("T")
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MIN_EXAMPLES_TO_ADOPT = 30
_ADOPTION_LEVEL = 0.1
_SHUFFLES = 200
_NEWTON_STEPS = 25


def folds(entities: Iterable[str], count: int, seed: int = 0) -> Ints:
    """A fold for each example. An entity lies in one fold, and folds have as many entities."""
    listed = list(entities)
    shuffled = sorted(set(listed), key=lambda entity: digest(str(seed), entity))
    fold_of = {entity: index % count for index, entity in enumerate(shuffled)}
    return np.array([fold_of[entity] for entity in listed], dtype=np.int64)


def split_by_entity(
    items: Sequence[T], entities: Iterable[str], count: int, fold: int, seed: int = 0
) -> tuple[list[T], list[T]]:
    """Those outside a fold of entities, and those in it."""
    pairs = list(zip(items, folds(entities, count, seed) == fold, strict=True))
    return [item for item, held in pairs if not held], [item for item, held in pairs if held]


def rank_metrics(scores: Floats, starts: Ints, true: Ints) -> tuple[Floats, Floats]:
    """P@1 and average precision of lists that each have one true item, at the index `true`.

    Ties count as their expectation, so that equal scores give exactly chance.
    """
    own = np.repeat(scores[true], np.diff(starts, append=len(scores)))
    above = np.add.reduceat(scores > own, starts)
    tied = np.add.reduceat(scores == own, starts)
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, (above + tied).max() + 1))])
    return (above == 0) / tied, (harmonic[above + tied] - harmonic[above]) / tied


def list_metrics(scores: Floats, true: NDArray[np.bool_], depths: Sequence[int]) -> list[float]:
    """Average precision, then recall at each depth. Ties are averaged over seeded shuffles."""
    shuffles = 1 if len(np.unique(scores)) == len(scores) else _SHUFFLES
    orders = np.random.default_rng(0).random((shuffles, len(scores))).argsort(axis=1)
    ranked = np.take_along_axis(true[orders], np.argsort(-scores[orders], kind="stable"), axis=1)
    precisions = ranked * ranked.cumsum(axis=1) / np.arange(1, len(scores) + 1)
    totals = [precisions.sum(), *(ranked[:, :depth].sum() for depth in depths)]
    return [float(total / ranked.sum()) for total in totals]


def sigmoid(log_odds: Floats | float) -> Floats:
    return np.asarray((1 + np.tanh(np.divide(log_odds, 2))) / 2)


def softmax(scores: Floats) -> Floats:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def fit_logistic(
    positives: Floats, negatives: Floats, penalty: float, negative_share: float = 0.3
) -> tuple[list[float], float]:
    """The weights and bias, with the negatives counted as that share of all."""
    sizes = [len(positives), len(negatives)]
    features = np.column_stack([np.vstack([positives, negatives]), np.ones(sum(sizes))])
    labels = np.repeat([1, 0], sizes)
    shares = np.repeat(np.divide([1 - negative_share, negative_share], sizes), sizes)
    ridge = 2 * np.diag([*[penalty] * positives.shape[1], 0]) + 1e-9 * np.eye(len(features.T))
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        predicted = sigmoid(features @ weights)
        gradient = features.T @ (shares * (predicted - labels)) + ridge @ weights
        curvature = (features.T * shares * predicted * (1 - predicted)) @ features + ridge
        weights -= np.linalg.solve(curvature, gradient)
    *fitted, bias = weights.round(4).tolist()
    return fitted, bias


def margin(values: Floats) -> float:
    """Half the width of the mean's 95% interval."""
    return float(1.96 * values.std() / np.sqrt(max(len(values) - 1, 1)))


def paired_p(first: Floats, second: Floats) -> float:
    """The two-sided p-value of a paired t-test."""
    from scipy.stats import ttest_rel

    differences = first - second
    if np.ptp(differences) < 1e-12:
        return float(len(differences) < 2 or abs(differences[0]) < 1e-12)
    return float(ttest_rel(first, second).pvalue)


def wins(new: Floats, old: Floats) -> bool:
    """Whether a new model's scores on held-back examples beat the old one's by more than luck."""
    enough = len(new) >= MIN_EXAMPLES_TO_ADOPT
    return bool(enough and new.mean() > old.mean() and paired_p(new, old) / 2 < _ADOPTION_LEVEL)


def calibration_error(confidence: Floats, correct: Floats, bins: int = 10) -> float:
    """The expected calibration error, over bins of equal width."""
    index = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(index, confidence - correct)).sum() / len(confidence))
