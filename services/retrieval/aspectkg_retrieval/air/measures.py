"""Scores of rankings and corrections, as rows of a report."""

from collections.abc import Sequence

import numpy as np

from aspectkg.jobs import Row
from aspectkg.scoring import Floats, list_metrics, margin
from aspectkg_retrieval.air.belonging import Trial
from aspectkg_retrieval.air.cases import Truth
from aspectkg_retrieval.air.model import Rule, Thresholds

DEPTHS = (3, 5, 10)
Scored = tuple[Floats, Truth]
"""Log-odds or cosines for an entity's images and aspects, with the truth."""


def _judged(scored: Sequence[Scored]) -> list[Scored]:
    """The images and aspects that have a label, of entities that have two such aspects."""
    cells = [np.ix_(truth.any(axis=1), truth.any(axis=0)) for _, truth in scored]
    kept = [(scores[c], truth[c]) for (scores, truth), c in zip(scored, cells, strict=True)]
    return [(scores, truth) for scores, truth in kept if truth.shape[1] > 1]


def by_aspect(scored: Sequence[Scored]) -> Floats:
    """Average precision and recalls for each aspect."""
    rows = [
        list_metrics(column, true, DEPTHS)
        for scores, truth in _judged(scored)
        for column, true in zip(scores.T, truth.T, strict=True)
    ]
    return np.array(rows).reshape(-1, 1 + len(DEPTHS))


def by_image(scored: Sequence[Scored]) -> Floats:
    """Whether each image's best aspect is a true one. Ties count as their expectation."""
    hits = []
    for scores, truth in _judged(scored):
        best = scores == scores.max(axis=1, keepdims=True)
        hits += list((best & truth).sum(axis=1) / best.sum(axis=1))
    return np.array(hits)


def ranking_row(method: str, scored: Sequence[Scored]) -> Row:
    aspects, images = by_aspect(scored), by_image(scored)
    row: Row = {"method": method}
    row |= {f"R@{depth}": float(aspects[:, 1 + n].mean()) for n, depth in enumerate(DEPTHS)}
    row |= {"MAP": float(aspects[:, 0].mean()), "±": margin(aspects[:, 0])}
    return row | {"image → aspect": float(images.mean()), "± ": margin(images)}


def sizes(scored: Sequence[Scored]) -> str:
    pools = [len(truth) for _, truth in _judged(scored) for _ in truth.T]
    return (
        f"{len(pools):,} aspects and {len(by_image(scored)):,} images of "
        f"{len(_judged(scored)):,} entities, with {np.mean(pools):.1f} images in a pool"
    )


def correction_outcomes(trial: Trial, thresholds: Thresholds, rule: Rule) -> dict[str, Truth]:
    moved = trial.misplaced.moved(thresholds, rule)
    return {
        "foreign hidden": trial.foreign.hidden(thresholds, rule),
        "true kept": ~trial.true.hidden(thresholds, rule),
        "true moved": trial.true.moved(thresholds, rule),
        "wrong aspect hidden": trial.misplaced.hidden(thresholds, rule),
        "wrong aspect moved": moved,
        "wrong aspect moved rightly": moved & trial.mendable,
        "assign: none for foreign": trial.foreign.refused(rule),
        "assign: none for true": trial.true.refused(rule),
    }
