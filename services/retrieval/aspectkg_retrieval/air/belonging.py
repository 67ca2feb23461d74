"""Whether an image is an entity's at all, and fitting the thresholds for that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectkg.scoring import Floats, fit_logistic
from aspectkg.vectors import Vectors
from aspectkg_retrieval.air.descriptions import Description, Key
from aspectkg_retrieval.air.fitting import match
from aspectkg_retrieval.air.model import Rule, Thresholds

# The shares of true images that may be hidden, refused by `assign`, and moved.
_HIDDEN, _REFUSED, _MOVED = 0.075, 0.03, 0.03
_PENALTY = 0.02


@dataclass(frozen=True)
class Background:
    anything: Vectors
    rivals: Vectors | None
    """Texts about other entities, if the graph has enough of them."""

    def rule(self, thresholds: Thresholds) -> Rule:
        return thresholds.alone if self.rivals is None else thresholds.among_others


def features(
    description: Description, background: Background, images: Vectors, places: Sequence[Key]
) -> Floats:
    """How well each image matches its top-level aspect, the entity, anything, and the rivals."""
    cosines = images @ description.vectors.T
    own = [match(row[description.rows(key[:1])]) for row, key in zip(cosines, places, strict=True)]
    others = [texts for texts in (background.anything, background.rivals) if texts is not None]
    return np.column_stack([own, match(cosines), *(match(images @ texts.T) for texts in others)])


@dataclass(frozen=True)
class Trial:
    """An entity's editor-placed images, and other entities' put among them."""

    true: Floats
    foreign: Floats
    true_at_best: Floats
    foreign_at_best: Floats
    """The features in the aspect that each image fits best."""
    true_margins: Floats
    """By how much the best aspect beats the editor's."""
    misplaced: Floats
    misplaced_margins: Floats
    misplaced_mendable: Floats
    """The true images in a wrong aspect, and whether their best aspect is a right one."""


def fit(trials: Sequence[Trial]) -> Thresholds:
    true, foreign, at_best = (
        np.vstack([getattr(trial, name) for trial in trials])
        for name in ("true", "foreign", "true_at_best")
    )

    def rule(columns: int) -> Rule:
        weights, bias = fit_logistic(true[:, :columns], foreign[:, :columns], _PENALTY)
        fitted = Rule(weights=weights, bias=bias, hide_below=0, none_below=0)
        fitted.hide_below = round(float(np.quantile(fitted.log_odds(true), _HIDDEN)), 3)
        fitted.none_below = round(float(np.quantile(fitted.log_odds(at_best), _REFUSED)), 3)
        return fitted

    margins = np.concatenate([trial.true_margins for trial in trials])
    move_above = max(round(float(np.quantile(margins, 1 - _MOVED)), 3), 1)
    return Thresholds(alone=rule(3), among_others=rule(4), move_above=move_above)
