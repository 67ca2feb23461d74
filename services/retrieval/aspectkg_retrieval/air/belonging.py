"""Whether an image is an entity's at all, and fitting the thresholds for that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aspectkg.scoring import Floats, fit_logistic
from aspectkg.vectors import Vectors
from aspectkg_retrieval.air.descriptions import Description, Key
from aspectkg_retrieval.air.fitting import match
from aspectkg_retrieval.air.model import Rule, Thresholds

# The shares of true images that may be hidden, refused by `assign`, and moved.
_HIDDEN, _REFUSED, _MOVED = 0.075, 0.03, 0.03
_PENALTY = 0.02
# The best of several aspects flatters a foreign image, so a move asks for more than staying does.
_MOVE_CERTAINTY = 1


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
    by_top = {top: match(cosines[:, description.rows(top)]) for top in {key[:1] for key in places}}
    own = [by_top[key[:1]][row] for row, key in enumerate(places)]
    others = [texts for texts in (background.anything, background.rivals) if texts is not None]
    return np.column_stack([own, match(cosines), *(match(images @ texts.T) for texts in others)])


@dataclass(frozen=True)
class Doubts:
    """What is known of some images, each in an aspect."""

    here: Floats
    at_best: Floats
    """The features where it is, and in the top-level aspect that it fits best."""
    margins: Floats
    """By how much the best aspect beats its own."""

    @classmethod
    def of(
        cls,
        description: Description,
        background: Background,
        images: Vectors,
        places: Sequence[Key],
        logits: Floats,
    ) -> "Doubts":
        """`logits` has a column for each top-level aspect."""
        tops = description.tops
        best = [tops[row.argmax()] if tops else () for row in logits]
        margins = [
            row.max() - row[tops.index(key[:1])] if key[:1] in tops else 0
            for row, key in zip(logits, places, strict=True)
        ]
        here, at_best = (features(description, background, images, x) for x in (places, best))
        return cls(here, at_best, np.array(margins, float))

    def moved(self, thresholds: Thresholds, rule: Rule) -> NDArray[np.bool_]:
        at_home = rule.log_odds(self.at_best) >= rule.hide_below + _MOVE_CERTAINTY
        return at_home & (self.margins > thresholds.move_above)

    def hidden(self, thresholds: Thresholds, rule: Rule) -> NDArray[np.bool_]:
        return (rule.log_odds(self.here) < rule.hide_below) & ~self.moved(thresholds, rule)

    def refused(self, rule: Rule) -> NDArray[np.bool_]:
        return rule.log_odds(self.at_best) < rule.none_below


@dataclass(frozen=True)
class Trial:
    """An entity's editor-placed images, other entities' put among them, and its own misplaced."""

    true: Doubts
    foreign: Doubts
    misplaced: Doubts
    mendable: NDArray[np.bool_]
    """Whether the best aspect of a misplaced image is a right one."""


def fit(trials: Sequence[Trial]) -> Thresholds:
    true = np.vstack([trial.true.here for trial in trials])
    at_best = np.vstack([trial.true.at_best for trial in trials])
    foreign = np.vstack([trial.foreign.here for trial in trials])

    def rule(columns: int) -> Rule:
        weights, bias = fit_logistic(true[:, :columns], foreign[:, :columns], _PENALTY)
        fitted = Rule(weights=weights, bias=bias, hide_below=0, none_below=0)
        fitted.hide_below = round(float(np.quantile(fitted.log_odds(true), _HIDDEN)), 3)
        fitted.none_below = round(float(np.quantile(fitted.log_odds(at_best), _REFUSED)), 3)
        return fitted

    margins = np.concatenate([trial.true.margins for trial in trials])
    move_above = max(round(float(np.quantile(margins, 1 - _MOVED)), 3), 1)
    return Thresholds(alone=rule(3), among_others=rule(4), move_above=move_above)
