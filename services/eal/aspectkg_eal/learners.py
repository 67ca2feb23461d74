"""Learning to rank: list-wise coordinate ascent, a list-wise softmax, and LambdaMART."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from aspectkg.jobs import Learner
from aspectkg.scoring import Floats, Ints, rank_metrics
from aspectkg_eal.profiles import Matrix


@dataclass(frozen=True)
class Query:
    """One ranking problem. A candidate is a run of rows: a top-level aspect and its subsections."""

    features: Matrix
    candidates: Ints
    """Each candidate's first row."""
    true: int
    """The true candidate."""
    true_row: int | None = None
    weight: float = 1


class Lists:
    """Queries laid end to end."""

    def __init__(self, queries: Sequence[Query], names: Sequence[str]) -> None:
        self.queries = queries
        self.names = names
        self.features = np.concatenate([query.features for query in queries])
        self.sizes = np.array([len(query.features) for query in queries])
        self.starts = np.cumsum(self.sizes) - self.sizes
        pairs = list(zip(queries, self.starts, strict=True))
        self.candidates = np.concatenate([query.candidates + start for query, start in pairs])
        self.widths = np.array([len(query.candidates) for query in queries])
        self.first_candidates = np.cumsum(self.widths) - self.widths
        self.true = self.first_candidates + [query.true for query in queries]
        self.weights = np.array([query.weight for query in queries])

    @cached_property
    def deviations(self) -> Matrix:
        """For z-scores. Means shift a whole list alike, and so never matter."""
        deviations = self.features.std(axis=0)
        return np.where(deviations > 1e-9, deviations, np.inf).astype(np.float32)

    @cached_property
    def in_true(self) -> NDArray[np.bool_]:
        is_true = np.isin(np.arange(len(self.candidates)), self.true)
        return np.repeat(is_true, np.diff(self.candidates, append=len(self.features)))

    @cached_property
    def is_true_row(self) -> NDArray[np.bool_]:
        """Where only the true candidate is known, any of its rows."""
        marks = self.in_true.copy()
        for query, start in zip(self.queries, self.starts, strict=True):
            if query.true_row is not None:
                marks[start : start + len(query.features)] = False
                marks[start + query.true_row] = True
        return marks

    def probabilities(self, scores: Floats) -> Floats:
        raised = np.exp(scores - np.repeat(np.maximum.reduceat(scores, self.starts), self.sizes))
        shares: Floats = raised / np.repeat(np.add.reduceat(raised, self.starts), self.sizes)
        return shares

    def metrics(self, candidate_scores: Floats) -> tuple[Floats, Floats]:
        return rank_metrics(candidate_scores, self.first_candidates, self.true)


class Scorer(BaseModel):
    """Gives each row log-odds: a weighted sum of features, or boosted trees."""

    weights: dict[str, float] = {}
    trees: str = ""
    """In LightGBM's text format."""
    scale: float = 1

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)

    def contributions(self, features: Matrix, names: Sequence[str]) -> Floats:
        if self.trees:
            parts: Floats = self._booster.predict(features, pred_contrib=True)[:, :-1]
        else:
            parts = features * np.array([self.weights.get(name, 0) for name in names])
        return self.scale * parts

    def scores(self, features: Matrix, names: Sequence[str]) -> Floats:
        if self.trees:
            return self.scale * np.asarray(self._booster.predict(features), np.float64)
        sums: Floats = self.contributions(features, names).sum(axis=1)
        return sums

    def calibrated(self, lists: Lists) -> "Scorer":
        """Scaled to give the true candidates of these held-back lists the most probability."""
        from scipy.optimize import minimize_scalar

        scores = self.scores(lists.features, lists.names)

        def loss(log_scale: float) -> float:
            shares = lists.probabilities(np.exp(log_scale) * scores)
            true = np.add.reduceat(shares * lists.in_true, lists.starts)
            # The penalty keeps a few lists, all ranked right, from asking for certainty.
            return float(-lists.weights @ np.log(true + 1e-12) + log_scale**2 / 2)

        best = minimize_scalar(loss, bounds=(-4, 5), method="bounded")
        return self.model_copy(update={"scale": self.scale * float(np.exp(best.x))})


def _linear(lists: Lists, weights: NDArray[np.floating]) -> Scorer:
    raw = weights / lists.deviations
    return Scorer(
        weights={n: float(f"{w:.5g}") for n, w in zip(lists.names, raw, strict=True) if w}
    )


_STEPS = np.concatenate([[0], np.outer(0.01 * 2.0 ** np.arange(8), [1, -1]).ravel()])
_MINI_BATCH = 1000
_SOFTNESS = 0.2
_MOST_PASSES = 20


def coordinate_ascent(lists: Lists, restarts: int = 20, seed: int = 0) -> Scorer:
    """Rank-lips' method: each weight in turn takes the step that most raises a mini-batch's MAP.

    Passes go on until MAP gains less than 1%. All of a weight's steps are tried at once.
    """
    random = np.random.default_rng(seed)
    used = np.flatnonzero(np.isfinite(lists.deviations))
    parts = np.array_split(
        random.permutation(len(lists.queries)), -(-len(lists.queries) // _MINI_BATCH)
    )
    batches = [Lists([lists.queries[index] for index in part], lists.names) for part in parts]
    columns = [np.ascontiguousarray((batch.features / lists.deviations).T) for batch in batches]
    steps = _STEPS.astype(np.float32)

    def overall(weights: Matrix) -> float:
        return sum(float(_map(b, weights @ c)[0]) for b, c in zip(batches, columns, strict=True))

    best, best_value = np.zeros(len(lists.names), np.float32), -1.0
    for restart in range(restarts if len(used) else 0):
        weights = np.zeros_like(best)
        weights[used] = random.random(len(used)) if restart else 1
        value = 0.0
        for _ in range(_MOST_PASSES):
            for batch, features in zip(batches, columns, strict=True):
                weights /= np.abs(weights).sum() or 1
                scores = weights @ features
                for feature in random.permutation(used):
                    tried = scores + np.outer(steps, features[feature])
                    chosen = _map(batch, tried).argmax()  # A tie goes to the smaller step.
                    weights[feature] += steps[chosen]
                    scores = tried[chosen]
            before, value = value, overall(weights)
            if value < 1.01 * before:
                break
        if value > best_value:
            best, best_value = weights, value
    return _linear(lists, best)


def _map(lists: Lists, row_scores: Matrix) -> Floats:
    """The summed average precision of each row of scores. A candidate scores as its best row."""
    scores = np.atleast_2d(row_scores)
    if len(lists.candidates) < scores.shape[1]:
        scores = np.maximum.reduceat(scores, lists.candidates, axis=1)
    own = np.repeat(scores[:, lists.true], lists.widths, axis=1)
    # A narrow win counts as part of a loss, since it won't hold on other data.
    losses = 0.5 + 0.5 * np.tanh((scores - own) / _SOFTNESS)
    ranks = np.add.reduceat(losses, lists.first_candidates, axis=1) + 0.5
    total: Floats = (1 / ranks) @ lists.weights
    return total


_PENALTY = 30


def softmax(lists: Lists) -> Scorer:
    """Maximises the likelihood of the true candidate and of the true row within it."""
    from scipy.optimize import minimize

    features = (lists.features / lists.deviations).astype(np.float64)
    row_weights = np.repeat(lists.weights, lists.sizes)

    def loss(weights: Floats) -> tuple[float, Floats]:
        shares = lists.probabilities(features @ weights)
        total, slope = _PENALTY * weights @ weights / 2, shares.copy()
        for marks in (lists.in_true, lists.is_true_row):
            true = np.add.reduceat(shares * marks, lists.starts) + 1e-300
            total -= lists.weights @ np.log(true) / 2
            slope -= shares * marks / np.repeat(true, lists.sizes) / 2
        return float(total), features.T @ (slope * row_weights) + _PENALTY * weights

    return _linear(lists, minimize(loss, np.zeros(len(lists.names)), jac=True, method="L-BFGS-B").x)


def lambdamart(lists: Lists) -> Scorer:
    import lightgbm

    data = lightgbm.Dataset(
        lists.features,
        label=lists.in_true.astype(int) + lists.is_true_row,
        group=lists.sizes,
        weight=np.repeat(lists.weights, lists.sizes),
    )
    options = {
        "objective": "lambdarank",
        "learning_rate": 0.05,
        "num_leaves": 15,
        "min_data_in_leaf": 30,
        "feature_fraction": 0.5,
        "deterministic": True,
        "force_row_wise": True,
        "verbosity": -1,
    }
    return Scorer(trees=lightgbm.train(options, data, num_boost_round=200).model_to_string())


LEARNERS: dict[Learner, Callable[[Lists], Scorer]] = {
    "softmax": softmax,
    "coordinate-ascent": lambda lists: coordinate_ascent(lists, restarts=3),
    "lambdamart": lambdamart,
}
