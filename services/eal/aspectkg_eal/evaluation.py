"""Scores linkers on samples, cross-validated by entity."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from aspectkg.jobs import Learner, Row, Table
from aspectkg.scoring import Floats, calibration_error, folds, margin, paired_p
from aspectkg_eal.features import FEATURES
from aspectkg_eal.learners import Lists, Query, coordinate_ascent
from aspectkg_eal.model import LinkModel
from aspectkg_eal.paper import PAPER_FEATURES, WordVectors, paper_features
from aspectkg_eal.profiles import Matrix
from aspectkg_eal.samples import Form, Sample
from aspectkg_eal.training import FOLDS, candidate_shares, fit, split

_SUBSETS = 3
_IMAGES = len(PAPER_FEATURES)

Models = dict[str, LinkModel]
"""The model to use for each entity."""


def _z_scores(features: Matrix) -> Matrix:
    """Within one list, since a long context raises all its overlaps and BM25 scores."""
    scores: Matrix = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    return scores


def cross_validated(
    queries: Sequence[Query], entities: Sequence[str], seed: int = 0
) -> tuple[Floats, Floats]:
    """P@1 and average precision of each query, by coordinate ascent on the other folds."""
    names = [str(column) for column in range(queries[0].features.shape[1])]
    fold_of = folds(entities, FOLDS, seed)
    queries = [replace(query, features=_z_scores(query.features)) for query in queries]
    results = np.zeros((2, len(queries)))
    for fold in np.unique(fold_of):
        held = fold_of == fold
        scorer = coordinate_ascent(
            Lists([queries[i] for i in np.flatnonzero(~held).tolist()], names)
        )
        lists = Lists([queries[i] for i in np.flatnonzero(held).tolist()], names)
        results[:, held] = lists.metrics(scorer.scores(lists.features, names))
    return results[0], results[1]


def held_out_models(samples: Sequence[Sample], learner: Learner, base: LinkModel) -> Models:
    """For each entity, a model fitted without it."""
    models: Models = {}
    for fold in range(FOLDS):
        rest, held = split(samples, fold)
        model = fit(rest, learner, base)
        models |= {sample.case.document.entity_id: model for sample in held}
    return models


def row(method: str, precision: Floats, average: Floats) -> Row:
    return {
        "method": method,
        "P@1": float(precision.mean()),
        "MAP": float(average.mean()),
        "MAP ±": margin(average),
    }


class Evaluation:
    """The tables for samples of one kind."""

    def __init__(self, samples: Sequence[Sample], word_vectors: WordVectors) -> None:
        self._samples = samples
        self._entities = [sample.case.document.entity_id for sample in samples]
        self._title = (
            f"{len(samples):,} {samples[0].case.kind}, {len(set(self._entities))} entities"
        )
        documents = [sample.case.document for sample in samples]
        contexts = [sample.case.context for sample in samples]
        both = [c.sentence for c in contexts] + [c.paragraph for c in contexts]
        features = paper_features(documents * 2, both, word_vectors)
        self._paper = {"sentence": features[: len(samples)], "paragraph": features[len(samples) :]}
        self._illustrated = any(sample.images.any() for sample in samples)

    def _queries(self, features: Sequence[Matrix], columns: Sequence[int]) -> list[Query]:
        """Column 7 is the image feature."""
        return [
            Query(np.column_stack([own, s.images])[:, columns], np.arange(len(own)), true)
            for own, s in zip(features, self._samples, strict=True)
            for true in [s.queries["sentence"].true]
        ]

    def methods(self, linkers: dict[str, Models]) -> Table:
        lists = Lists(self._queries(self._paper["paragraph"], range(_IMAGES + 1)), [])
        tfidf = lists.features[:, PAPER_FEATURES.index("content_tfidf")].astype(np.float64)
        rows = [
            row("chance", *lists.metrics(np.zeros(len(lists.features)))),
            row("TF-IDF: paragraph", *lists.metrics(tfidf)),
        ]
        if self._illustrated:
            alone = lists.features[:, _IMAGES].astype(np.float64)
            rows.append(row("the image feature alone", *lists.metrics(alone)))
        for context, features in self._paper.items():
            queries = self._queries(features, range(_IMAGES))
            rows.append(row(f"the paper's 7: {context}", *cross_validated(queries, self._entities)))
        for name, models in linkers.items():
            rows += self._linker_rows(name, models)
        return Table(title=self._title, rows=rows)

    def _linker_rows(self, name: str, models: Models) -> Iterator[Row]:
        for form in max((sample.queries for sample in self._samples), key=len):
            precision, average, confidence, abstained, refused = self._run(models, form)
            yield row(f"{name}: {form}", precision, average) | {
                "calibration error": calibration_error(confidence, precision),
                "no aspect": float(abstained.mean()),
                "no aspect if unrelated": float(np.nanmean(refused)),
            }
        if self._illustrated:
            seeing, blind = (self._run(models, "sentence", x)[:2] for x in (False, True))
            yield row(f"{name}: sentence, no images", *blind) | {"p": paired_p(seeing[1], blind[1])}

    def _run(self, models: Models, wanted: Form, blind: bool = False) -> Floats:
        results = []
        for sample, entity in zip(self._samples, self._entities, strict=True):
            form = wanted if wanted in sample.queries else "sentence and paragraph"
            model = models[entity]
            query = sample.queries[form]
            if blind:
                query = replace(
                    query, features=query.features * (np.array(FEATURES) != FEATURES[-1])
                )
            lists = Lists([query], FEATURES)
            shares = candidate_shares(model.scorer(form in sample.with_mention), lists)
            (precision,), (average,) = lists.metrics(shares)
            fits = model.fit(sample.fits[form])
            refused = model.fit(sample.misfits[form]) < 0.5 if sample.misfits else np.nan
            results.append((precision, average, fits * shares.max(), fits < 0.5, refused))
        return np.array(results, np.float64).T

    def feature_counts(self, on_progress: Callable[[], None]) -> Table:
        """The paper's table 6: MAP by the number of text features, as the mean of subsets."""
        chance = random.Random(0)
        rows: list[Row] = []
        for size in range(1, _IMAGES + 1):
            count = min(_SUBSETS, comb(_IMAGES, size))
            subsets = chance.sample(list(combinations(range(_IMAGES), size)), count)
            without = self._mean_precision(subsets)
            rows.append({"text features": size, "without images": float(without.mean())})
            if self._illustrated:
                added = self._mean_precision([(*subset, _IMAGES) for subset in subsets])
                rows[-1] |= {
                    "with images": float(added.mean()),
                    "difference": float((added - without).mean()),
                    "p": paired_p(added, without),
                }
            on_progress()
        return Table(title=f"The paper's method, MAP on sentences: {self._title}", rows=rows)

    def _mean_precision(self, subsets: Sequence[Sequence[int]]) -> Floats:
        runs = (self._queries(self._paper["sentence"], list(subset)) for subset in subsets)
        mean: Floats = np.mean([cross_validated(run, self._entities)[1] for run in runs], axis=0)
        return mean
