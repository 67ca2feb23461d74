"""The `train` and `evaluate` jobs for retrieval. Entities are never split between the sides."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.interfaces import JobStore
from aspectkg.jobs import JobCounts, Report, Row, Table
from aspectkg.names import digest
from aspectkg.scoring import MIN_EXAMPLES_TO_ADOPT, Floats, margin, split_by_entity, wins
from aspectkg.vectors import Vectors
from aspectkg_retrieval.air import belonging, cases, measures, projection
from aspectkg_retrieval.air.belonging import Trial
from aspectkg_retrieval.air.cases import Case, Truth
from aspectkg_retrieval.air.galleries import Scorer
from aspectkg_retrieval.air.library import LEAST_RIVALS, Library
from aspectkg_retrieval.air.model import AirModel, Thresholds

FOLDS = 5
_SHARES = (0, 0.1, 0.25, 0.5, 1, 2, 4)
_LEAST_PLACEMENTS = 100
_LEAST_GAIN = 0.25


def _names(found: Sequence[Case]) -> list[str]:
    return [case.gallery.outline.entity_id for case in found]


class Study:
    def __init__(
        self,
        jobs: JobStore,
        job_id: str,
        library: Library,
        scorer: Scorer,
        entities: Sequence[str],
        limit: int,
    ) -> None:
        self._record = partial(jobs.record, job_id)
        self._library = library
        self._current = scorer
        facts = scorer.model.facts.model_copy(update={"projection_share": 0})
        self._default = Scorer(scorer.describer, AirModel(facts))
        self._notes: list[str] = []
        self.cases = list(self._collect(entities, limit))
        if sum(len(case.keys) > 1 for case in self.cases) < FOLDS:
            raise InvalidInputError(
                f"It takes {FOLDS} entities with images in two aspects or more. Build more."
            )

    def _collect(self, entities: Sequence[str], limit: int) -> Iterator[Case]:
        for entity in sorted(entities, key=digest):
            if limit <= 0:
                self._notes.append("Only some entities are used; --limit raises that.")
                return
            with suppress(NotFoundError):  # It was removed meanwhile.
                gallery = self._library.gallery(entity)
                if gallery.illustrated:
                    case = Case.of(
                        gallery, self._library.description(gallery.outline), self._default
                    )
                    limit -= (examples := int(case.paper_truth.sum()))
                    self._record(counts=JobCounts(examples=examples))
                    yield case

    def _fit(self, found: Sequence[Case]) -> Vectors:
        return projection.fit(cases.triples(found), on_epoch=self._record)

    def _with(self, weights: Vectors, share: float) -> Scorer:
        facts = self._default.model.facts.model_copy(update={"projection_share": share})
        return Scorer(self._default.describer, AirModel(facts, weights if share else None))

    def train(self) -> tuple[AirModel, Report]:
        """Fits on three fifths, weighs the result on one, and tries it on the last."""
        rest, held = split_by_entity(self.cases, _names(self.cases), FOLDS, 0)
        inner, choosing = split_by_entity(rest, _names(rest), FOLDS, 0, seed=1)
        placed = [(case.clip, case.placed) for case in held]
        independent = len(measures.by_aspect(placed)) >= MIN_EXAMPLES_TO_ADOPT

        def precisions(scorer: Scorer, found: Sequence[Case]) -> Floats:
            scored = [(c.logits(scorer), c.placed if independent else c.linked) for c in found]
            return measures.by_aspect(scored)[:, 0]

        weights = self._fit(inner)
        share = max(_SHARES, key=lambda s: precisions(self._with(weights, s), choosing).sum())
        new, old = (precisions(s, held) for s in (self._with(weights, share), self._current))
        won = wins(new, old)
        model = self._with(self._fit(self.cases), share).model if won else self._current.model
        self._notes.append(
            "The projection is adopted."
            if won
            else f"The projection does not win, by more than luck and on {MIN_EXAMPLES_TO_ADOPT} "
            "held-back aspects or more, and is not used."
        )
        fitted, better = self._thresholds(Scorer(self._default.describer, model))
        facts = model.facts.model_copy(update={"thresholds": fitted or model.facts.thresholds})
        labels = "people's placements" if independent else "all links"
        rows: list[Row] = [
            {"model": name, "MAP": float(values.mean()) if len(values) else ""}
            for name, values in (("in use", old), (f"with the projection at {share}", new))
        ]
        table = Table(title=f"On {len(new)} aspects of held-back entities, by {labels}", rows=rows)
        report = Report(
            tables=[table], notes=self._notes, adopted=won or better, model=facts.model_dump()
        )
        return AirModel(facts if better else model.facts, model.projection), report

    def _trials(self, scorer: Scorer) -> dict[str, Trial]:
        found = [
            case
            for case in self.cases
            if case.placed.any() and case.gallery.outline.language == "en"
        ]
        if len(found) <= LEAST_RIVALS or sum(c.placed.sum() for c in found) < _LEAST_PLACEMENTS:
            self._notes.append(
                f"Thresholds for `correct` take {_LEAST_PLACEMENTS} images that people placed, in "
                f"{LEAST_RIVALS + 1} English articles or more."
            )
            return {}
        own = [case.gallery.vectors[case.placed.any(axis=1)] for case in found]
        everyone, owners = np.vstack(own), np.repeat(np.arange(len(own)), list(map(len, own)))
        trials = {}
        for seed, (name, case) in enumerate(zip(_names(found), found, strict=True)):
            background = self._library.background(name)
            others = np.random.default_rng(seed).choice(np.flatnonzero(owners != seed), 1000)
            trials[name] = cases.trial(case, everyone[others], scorer, background, seed)
        return trials

    def cross_validated(self, trials: dict[str, Trial]) -> Iterator[tuple[list[str], Thresholds]]:
        for fold in range(FOLDS):
            rest, held = split_by_entity(list(trials), list(trials), FOLDS, fold)
            yield held, belonging.fit([trials[name] for name in rest])

    def _thresholds(self, scorer: Scorer) -> tuple[Thresholds | None, bool]:
        """New ones, and whether they beat those in use on entities that they were not fitted to."""
        if not (trials := self._trials(scorer)):
            return None, False

        def gain(trial: Trial, thresholds: Thresholds) -> float:
            outcomes = measures.correction_outcomes(trial, thresholds, thresholds.among_others)
            return float(outcomes["foreign hidden"].mean() + outcomes["true kept"].mean() - 1)

        tried = [(trials[name], t) for held, t in self.cross_validated(trials) for name in held]
        new = np.array([gain(trial, thresholds) for trial, thresholds in tried])
        if in_use := scorer.model.facts.thresholds:
            better = wins(new, np.array([gain(trial, in_use) for trial, _ in tried]))
        else:
            better = bool(new.mean() - margin(new) > _LEAST_GAIN)
        self._notes.append(f"New thresholds for `correct` are {'' if better else 'not '}adopted.")
        return belonging.fit(list(trials.values())), better

    def trials(self) -> dict[str, Trial]:
        return self._trials(self._default)

    def evaluate(self) -> Report:
        papers: dict[str, Floats] = {}
        for fold in range(FOLDS):
            rest, held = split_by_entity(self.cases, _names(self.cases), FOLDS, fold)
            weights = self._fit(rest)
            for name, case in zip(_names(held), held, strict=True):
                projected = projection.project(weights, case.queries)
                papers[name] = (case.gallery.vectors @ projected.T).astype(np.float64)

        methods: dict[str, Callable[[Case], Floats]] = {
            "chance": lambda case: 0 * case.clip,
            "CLIP on the label": lambda case: case.clip,
            "the paper's model": lambda case: papers[case.gallery.outline.entity_id],
            "the default, pixels only": lambda case: case.logits(self._default),
            "the default, with captions": lambda case: case.logits(self._default, captions=True),
        }
        if self._current.model.projection is not None:
            methods["in use, pixels only"] = lambda case: case.logits(self._current)
            self._notes.append("The model in use may have been trained on these entities.")
        scores = {name: list(map(method, self.cases)) for name, method in methods.items()}
        tables = [
            *self._ranking("Where people placed the images", scores, lambda case: case.placed),
            *self._ranking("The paper's truth, CLIP's top three", scores, lambda c: c.paper_truth),
            *self._correction(),
        ]
        self._notes.append("What is fitted is cross-validated by entity; ± is for 95%.")
        return Report(tables=tables, notes=self._notes)

    def _ranking(
        self, title: str, scores: dict[str, list[Floats]], truth: Callable[[Case], Truth]
    ) -> Iterator[Table]:
        truths = list(map(truth, self.cases))
        scored = {name: list(zip(own, truths, strict=True)) for name, own in scores.items()}
        if len(measures.by_image(scored["chance"])):
            rows = [measures.ranking_row(name, own) for name, own in scored.items()]
            yield Table(title=f"{title}: {measures.sizes(scored['chance'])}", rows=rows)

    def _correction(self) -> Iterator[Table]:
        if not (trials := self.trials()):
            return
        tried = [(trials[name], t) for held, t in self.cross_validated(trials) for name in held]
        rows: dict[str, Row] = {}
        for setting in ("among_others", "alone"):
            outcomes = [measures.correction_outcomes(x, t, getattr(t, setting)) for x, t in tried]
            for measure in outcomes[0]:
                values = np.concatenate([outcome[measure] for outcome in outcomes])
                row = rows.setdefault(measure, {"share": measure, "of": len(values)})
                row[setting.replace("_", " ")] = float(values.mean()) if len(values) else ""
        title = "Correcting placed images and other entities', all taken for search results"
        yield Table(title=title, rows=list(rows.values()))
