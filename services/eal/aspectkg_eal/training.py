"""Fitting a linker to samples, and deciding whether to adopt it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aspectkg.errors import InvalidInputError
from aspectkg.jobs import Learner, Report, Table
from aspectkg.scoring import (
    MIN_EXAMPLES_TO_ADOPT,
    Floats,
    fit_logistic,
    split_by_entity,
    wins,
)
from aspectkg_eal.features import FEATURES, FIT_FEATURES
from aspectkg_eal.learners import LEARNERS, Lists, Query, Scorer
from aspectkg_eal.model import LinkModel
from aspectkg_eal.samples import Sample

FOLDS = 5
# Callers mostly ask about an entity that their text is about.
_SHARE_UNRELATED = 0.1
_LEAST_REFUSED = 0.6


def split(samples: Sequence[Sample], fold: int, seed: int = 0) -> tuple[list[Sample], list[Sample]]:
    entities = (sample.case.document.entity_id for sample in samples)
    return split_by_entity(samples, entities, FOLDS, fold, seed)


def require_enough(samples: Sequence[Sample]) -> None:
    entities = len({sample.case.document.entity_id for sample in samples})
    if entities < FOLDS or len(samples) < MIN_EXAMPLES_TO_ADOPT:
        raise InvalidInputError(
            f"There are {len(samples)} examples about {entities} entities, and it takes at least "
            f"{MIN_EXAMPLES_TO_ADOPT} about {FOLDS}. Build more articles, or give a data set."
        )


def _queries(samples: Sequence[Sample], mention: bool) -> list[Query]:
    """A sample counts once, however many forms it has."""
    forms = ([q for f, q in s.queries.items() if (f in s.with_mention) == mention] for s in samples)
    return [replace(query, weight=query.weight / len(own)) for own in forms for query in own]


def fit(samples: Sequence[Sample], learner: Learner, base: LinkModel) -> LinkModel:
    """What the samples are too few to teach, such as mentions, stays as it is in `base`."""
    rest, held = split(samples, 0, seed=1)
    update: dict[str, object] = {"learner": learner, **_fit_model(samples)}
    for name, mention in (("with_mention", True), ("without_mention", False)):
        learned, checked = _queries(rest, mention), _queries(held, mention)
        if len(learned) >= MIN_EXAMPLES_TO_ADOPT and checked:
            scorer = LEARNERS[learner](Lists(learned, FEATURES))
            update[name] = scorer.calibrated(Lists(checked, FEATURES))
    return base.model_copy(update=update)


def _fit_model(samples: Sequence[Sample]) -> dict[str, object]:
    """A logistic model of whether a context is about the entity at all, if one can be learned."""
    fits = [features for sample in samples for features in sample.fits.values()]
    misfits = [features for sample in samples for features in sample.misfits.values()]
    if len(misfits) < MIN_EXAMPLES_TO_ADOPT:
        return {}
    unrelated = np.array(misfits, np.float64)
    penalty = 0.02 / (len(fits) + len(misfits))
    weights, bias = fit_logistic(np.array(fits, np.float64), unrelated, penalty, _SHARE_UNRELATED)
    # Where all the entities are alike, one's contexts fit the others, and would teach that all do.
    if (unrelated @ weights + bias < 0).mean() < _LEAST_REFUSED:
        return {}
    return {"fit_weights": dict(zip(FIT_FEATURES, weights, strict=True)), "fit_bias": bias}


def candidate_shares(scorer: Scorer, lists: Lists) -> Floats:
    shares = lists.probabilities(scorer.scores(lists.features, FEATURES))
    return np.add.reduceat(shares, lists.candidates)


def _precisions(model: LinkModel, samples: Sequence[Sample]) -> Floats:
    """Each sample's average precision, as the mean over its forms."""
    totals = np.zeros(len(samples))
    for mention in (True, False):
        own = [_queries([sample], mention) for sample in samples]
        if any(own):
            lists = Lists([query for queries in own for query in queries], FEATURES)
            average = lists.metrics(candidate_shares(model.scorer(mention), lists))[1]
            np.add.at(totals, np.repeat(np.arange(len(own)), [len(q) for q in own]), average)
    return totals / [len(sample.queries) for sample in samples]


def train(
    samples: Sequence[Sample], learners: Sequence[Learner], current: LinkModel
) -> tuple[LinkModel, Report]:
    """Picks a learner on some entities, tries it on others, and then fits it to them all."""
    require_enough(samples)
    rest, held = split(samples, 0)
    learner = learners[0]
    if len(learners) > 1:
        inner, choosing = split(rest, 0, seed=2)
        learner = max(learners, key=lambda x: _precisions(fit(inner, x, current), choosing).mean())
    new, old = _precisions(fit(rest, learner, current), held), _precisions(current, held)
    adopted = wins(new, old)
    model = fit(samples, learner, current)
    table = Table(
        title=f"On {len(held)} examples about held-back entities, of {len(samples)} in all",
        rows=[
            {"model": "in use", "MAP": float(old.mean())},
            {"model": f"new ({learner})", "MAP": float(new.mean())},
        ],
    )
    note = (
        "The new model is adopted." if adopted else "The new model does not win, and is not used."
    )
    if len(held) < MIN_EXAMPLES_TO_ADOPT:
        note = (
            f"The new model is not used: it takes {MIN_EXAMPLES_TO_ADOPT} held-back examples to "
            f"tell whether it wins, or about {FOLDS * MIN_EXAMPLES_TO_ADOPT} in all."
        )
    return model, Report(tables=[table], notes=[note], adopted=adopted, model=model.model_dump())
