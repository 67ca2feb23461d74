"""Scores the classifier on labelled records, beside baselines and trained heads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aspectkg.classifying import Classification, Described, Scheme, classify_all
from aspectkg.formats.thesaurus import match_key
from aspectkg.jobs import Report, Row, Table
from aspectkg.names import digest, fold
from aspectkg.scoring import MIN_EXAMPLES_TO_ADOPT, Floats, Ints, folds, wins
from aspectkg_enrichment.attributes import heads
from aspectkg_enrichment.attributes.answers import answer
from aspectkg_enrichment.attributes.words import tidy
from aspectkg_enrichment.attributes.zero_shot import ZeroShot

NO_ANSWER = -1
_FOLDS = 5
_CONFIDENT = 0.6
_DRAWS = 100
_HEAD, _BOOTSTRAP, _GUESSING = "head on everything", "bootstrap", "zero-shot, best guess"


def confusion(truth: Ints, found: Ints, size: int) -> Floats:
    """A row for each true label. The last column counts the records without an answer."""
    counts = np.zeros((size, size + 1))
    np.add.at(counts, (truth, found), 1)
    return counts


def by_class(counts: Floats) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and F1."""
    right, true, given = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)[:-1]
    return (
        right / np.maximum(given, 1),
        right / np.maximum(true, 1),
        2 * right / np.maximum(given + true, 1),
    )


def summary(counts: Floats) -> Row:
    answered, present = counts[:, :-1].sum(), counts.sum(axis=1) > 0
    return {
        "macro-F1": float(by_class(counts)[2][present].mean()),
        "accuracy": float(counts.trace() / counts.sum()),
        "precision": float(counts.trace() / max(answered, 1)),
        "coverage": float(answered / counts.sum()),
    }


def baselines(labels: list[str], texts: Sequence[str], truth: Ints) -> dict[str, Floats]:
    """`keyword` answers with the label that the text spells first, and otherwise not at all."""
    size, keys = len(labels), [match_key(label) for label in labels]
    draws = np.random.default_rng(0).integers(size, size=_DRAWS * len(truth))
    places = ([(text.find(key), i) for i, key in enumerate(keys)] for text in map(match_key, texts))
    first = [min((p for p in own if p[0] >= 0), default=(0, NO_ANSWER))[1] for own in places]
    return {
        "random": confusion(np.tile(truth, _DRAWS), draws, size),
        "majority": confusion(truth, np.full(len(truth), np.bincount(truth).argmax()), size),
        "keyword": confusion(truth, np.array(first), size),
    }


def groups(records: Sequence[Described]) -> list[str]:
    """Records that share a text or a picture, even through others, are of one group."""
    leader: dict[str, str] = {}

    def root(key: str) -> str:
        while leader.setdefault(key, key) != key:
            leader[key] = leader[leader[key]]
            key = leader[key]
        return key

    own = [
        [*filter(None, (fold(tidy(text)) for text in r.texts)), *map(str, r.image_vectors)] or [""]
        for r in records
    ]
    for first, *rest in own:
        for key in rest:
            leader[root(key)] = root(first)
    return [root(keys[0]) for keys in own]


def _by_group(right: NDArray[np.bool_], group: Ints) -> Floats:
    return np.asarray(np.bincount(group, right) / np.bincount(group))


@dataclass
class Study:
    scheme: Scheme
    model: ZeroShot
    records: Sequence[Described]
    truth: Ints
    """`NO_ANSWER` for a record without a label, which only the bootstrap uses."""
    step: Callable[[], None]

    def __post_init__(self) -> None:
        self._readings = []
        for start in range(0, len(self.records), 256):
            self._readings += self.model.read(self.records[start : start + 256], True)
            self.step()
        self._groups = groups(self.records)
        plain = self._zero_shot(best_guess=False)
        self._sure = self._chosen(plain, _CONFIDENT)
        self._found = {"zero-shot": self._chosen(plain)}
        self._found[_GUESSING] = self._chosen(self._zero_shot(best_guess=True))

    def _zero_shot(self, best_guess: bool) -> list[Classification]:
        read = dict(zip(map(id, self.records), self._readings, strict=True))

        def classify(scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
            return [answer(scheme, self.model.profiles, read[id(record)]) for record in records]

        asked = self.scheme.model_copy(update={"best_guess": best_guess})
        return classify_all(classify, asked, self.records)

    def _chosen(self, answers: Sequence[Classification], least: float = 0) -> Ints:
        index = {label: position for position, label in enumerate(self.scheme.labels)}
        best = (one.predictions[0] if one.predictions else None for one in answers)
        return np.array(
            [index[p.label] if p and p.confidence >= least else NO_ANSWER for p in best]
        )

    def _designs(self) -> dict[str, tuple[Ints, heads.Widths]]:
        """What each head learns from, and what it sees."""
        designs = {
            "head on text": (self.truth, ["text"]),
            "head on images": (self.truth, ["image"]),
            _HEAD: (self.truth, ["scores", "text", "image"]),
            _BOOTSTRAP: (self._sure, ["scores", "text", "image"]),
        }
        sized = {n: (t, heads.widths(self._readings, parts)) for n, (t, parts) in designs.items()}
        return {name: design for name, design in sized.items() if any(design[1].values())}

    def _fit(self, targets: Ints, used: heads.Widths) -> heads.Head | None:
        # A text that is repeated with one label counts once.
        rows = {
            (self._groups[i], targets[i], *self.records[i].texts): i for i in range(len(targets))
        }
        kept = [row for row in rows.values() if targets[row] != NO_ANSWER]
        if not kept:
            return None
        readings = [self._readings[row] for row in kept]
        return heads.fit(self.scheme.labels, readings, targets[kept].tolist(), used)

    def _cross_validate(self, targets: Ints, used: heads.Widths) -> Ints:
        fold_of, found = folds(self._groups, _FOLDS), np.full(len(targets), NO_ANSWER)
        for held in (fold_of == number for number in range(_FOLDS)):
            self.step()
            if held.any() and (head := self._fit(np.where(held, NO_ANSWER, targets), used)):
                readings = [self._readings[row] for row in np.flatnonzero(held)]
                found[held] = head.shares(readings).argmax(axis=1)
        return found

    def _digests(self) -> list[str]:
        """Of each labelled record. One whose label has been corrected is a new example."""
        return [
            digest(self.scheme.labels[label], record.model_dump_json())
            for record, label in zip(self.records, self.truth, strict=True)
            if label != NO_ANSWER
        ]

    def _against(self, current: heads.Head, new: Floats, group: Ints) -> tuple[bool, str]:
        """Whether `new`, an accuracy by group, wins on the groups that `current` never saw."""
        known, seen = self.truth != NO_ANSWER, set(current.seen)
        right = (current.shares(self._readings).argmax(axis=1) == self.truth)[known]
        fresh = np.bincount(group, [key in seen for key in self._digests()]) == 0
        new, old = new[fresh], _by_group(right, group)[fresh]
        note = f"The head in use has not learned from {len(new):,} of the groups."
        if len(new):
            note += (
                f" On those its accuracy is {old.mean():.3f}, and the new one's {new.mean():.3f}."
            )
        return wins(new, old), note

    def run(self, train: bool, current: heads.Head | None) -> tuple[Report, heads.Head | None]:
        """The head is the one to adopt in place of `current`."""
        known, labels = self.truth != NO_ANSWER, self.scheme.labels
        designs = self._designs() if self.scheme.method == "combined" else {}
        found = self._found | {name: self._cross_validate(*d) for name, d in designs.items()}
        texts = [" ".join(r.texts) for r, kept in zip(self.records, known, strict=True) if kept]
        truth = self.truth[known]
        counts = baselines(labels, texts, truth)
        counts |= {name: confusion(truth, own[known], len(labels)) for name, own in found.items()}
        rows: list[Row] = [{"method": name, **summary(own)} for name, own in counts.items()]
        group = np.unique(np.array(self._groups, object)[known], return_inverse=True)[1]
        notes = [
            f"{len(truth):,} labelled records, in {group.max() + 1:,} groups that share no text."
            f" Heads are cross-validated over {_FOLDS} folds of those groups."
        ]
        shown = _GUESSING if self.scheme.best_guess else "zero-shot"
        report, head = Report(tables=[Table(title="Methods", rows=rows)], notes=notes), None
        if train:
            f1 = {str(row["method"]): float(row["macro-F1"]) for row in rows}
            shown = max(_HEAD, _BOOTSTRAP, key=f1.__getitem__)
            new, old = (_by_group(found[n][known] == truth, group) for n in (shown, _GUESSING))
            fitted = self._fit(*designs[shown])
            report.model = fitted.model_dump(exclude={"seen"}) if fitted else None
            report.adopted = f1[shown] > f1[_GUESSING] and wins(new, old)
            if report.adopted and current:
                report.adopted, note = self._against(current, new, group)
                report.notes.append(note)
            if fitted and shown == _HEAD:
                fitted.seen = sorted(set(self._digests()))
            head = fitted if report.adopted else None
            report.notes.append(
                f"The {shown} wins, and is now used for these labels and this knowledge."
                if report.adopted
                else f"Nothing is changed: no head wins clearly on {MIN_EXAMPLES_TO_ADOPT} or more"
                " groups."
            )
        report.tables += _in_detail(shown, labels, counts[shown])
        return report, head


def _in_detail(name: str, labels: list[str], counts: Floats) -> list[Table]:
    order = sorted(range(len(labels)), key=labels.__getitem__)
    measures = dict(zip(("precision", "recall", "F1"), by_class(counts), strict=True))
    classes: list[Row] = [
        {
            "class": labels[i],
            "records": int(counts[i].sum()),
            **{measure: float(values[i]) for measure, values in measures.items()},
        }
        for i in order
    ]
    columns = {f"as {labels[i]}": i for i in order} | {"no answer": NO_ANSWER}
    cells: list[Row] = [
        {"true": labels[i], **{column: int(counts[i, j]) for column, j in columns.items()}}
        for i in order
    ]
    return [
        Table(title=f"Classes: {name}", rows=classes),
        Table(title=f"Confusion: {name}", rows=cells),
    ]
