"""Splitting by entity, scoring rankings, and deciding whether a new model is better."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from aspectkg.names import digest

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MIN_EXAMPLES_TO_ADOPT = 30
_ADOPTION_LEVEL = 0.1


def folds(entities: Iterable[str], count: int, seed: int = 0) -> Ints:
    """A fold for each example. An entity lies in one fold, and folds have as many entities."""
    listed = list(entities)
    shuffled = sorted(set(listed), key=lambda entity: digest(str(seed), entity))
    fold_of = {entity: index % count for index, entity in enumerate(shuffled)}
    return np.array([fold_of[entity] for entity in listed], dtype=np.int64)


def rank_metrics(scores: Floats, starts: Ints, true: Ints) -> tuple[Floats, Floats]:
    """P@1 and average precision of lists that each have one true item, at the index `true`.

    Ties count as their expectation, so that equal scores give exactly chance.
    """
    own = np.repeat(scores[true], np.diff(starts, append=len(scores)))
    above = np.add.reduceat(scores > own, starts)
    tied = np.add.reduceat(scores == own, starts)
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, (above + tied).max() + 1))])
    return (above == 0) / tied, (harmonic[above + tied] - harmonic[above]) / tied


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
