"""Reads raters' judging sheets back as accuracy, P@k and Fleiss' kappa."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from aspectkg.errors import InvalidInputError
from aspectkg.formats.judging import ANSWER_COLUMN, DEPTHS, ID_COLUMN, METHODS, Key, Question
from aspectkg.formats.tables import read_table
from aspectkg.jobs import Report, Row, Table
from aspectkg.names import fold

Verdicts = Mapping[Question, float]
"""The majority's word: 1 for yes, 0 for no, and a half for a tie."""

_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0"), False
)
_METHOD_NOTES = [
    "A row's verdict is the majority of its answers, and a tie counts as half. "
    "Rows with no answer are left out.",
    "P@k is the mean over aspects. An aspect with fewer than k images is scored on those it has; "
    "`with k images` counts the aspects that fill the list.",
]


def read_sheets(key: Path | str, sheets: Sequence[Path | str]) -> Report:
    """`key` is an export's `key.json`, and each of `sheets` holds one rater's answers."""
    export = _read_key(Path(key))
    paths = [Path(sheet) for sheet in sheets]
    if not paths:
        raise InvalidInputError("Give at least one rater's sheet.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InvalidInputError("A sheet is given twice. Give each rater's once.")
    notes = list(_METHOD_NOTES)
    votes: dict[Question, list[bool]] = defaultdict(list)
    for path in paths:
        answers = _read_answers(path, export)
        if len(answers) < len(export.rows):
            notes.append(f"{path} answers {len(answers):,} of {len(export.rows):,} rows.")
        for question, answer in answers.items():
            votes[question].append(answer)
    verdicts = {question: _majority(answers) for question, answers in votes.items()}
    counts = [(sum(cast), len(cast) - sum(cast)) for cast in votes.values() if len(cast) > 1]
    kappa = fleiss_kappa(counts)
    agreement: list[Row] = []
    if kappa is None:
        cause = "all answers are the same" if counts else "no row has two raters' answers"
        notes.append(f"Fleiss' kappa is undefined, because {cause}.")
    else:
        agreement.append({"raters": len(paths), "rows": len(counts), "kappa": round(kappa, 4)})
    tables = [
        Table(title="Accuracy of links", rows=_accuracy(export, verdicts)),
        Table(title="Precision of rankings", rows=_precision(export, verdicts)),
        Table(title="Fleiss' kappa", rows=agreement),
    ]
    return Report(tables=[table for table in tables if table.rows], notes=notes)


def fleiss_kappa(counts: ArrayLike) -> float | None:
    """From how many raters, two or more, put each subject (a row) in each category (a column).

    Subjects weigh the same, however many rated them. None if agreement can't differ from chance.
    """
    table = np.asarray(counts, dtype=np.float64)
    if np.count_nonzero(table.sum(axis=0)) < 2:
        return None
    raters = table.sum(axis=1, keepdims=True)
    observed = (table * (table - 1) / (raters * (raters - 1))).sum(axis=1).mean()
    chance = np.square((table / raters).mean(axis=0)).sum()
    return float((observed - chance) / (1 - chance))


def _read_key(path: Path) -> Key:
    try:
        return Key.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InvalidInputError(f"The key {path} can't be read: {error.strerror}.") from None
    except ValidationError:
        raise InvalidInputError(f"{path} is not the key of a judging sheet.") from None


def _read_answers(path: Path, key: Key) -> dict[Question, bool]:
    answers: dict[Question, bool] = {}
    for row in read_table(path, (ID_COLUMN, ANSWER_COLUMN)):
        if row.fault:
            raise InvalidInputError(f"{path}, line {row.line} {row.fault}")
        row_id, written = fold(row[ID_COLUMN]), row[ANSWER_COLUMN]
        if not written:
            continue
        place = f"{path}, line {row.line}, row {row_id[:40]!r}"
        if row_id not in key.rows:
            raise InvalidInputError(
                f"{place}: this export has no such row. "
                "The sheet is from another export, or the id was changed."
            )
        answer = _ANSWERS.get(fold(written))
        if answer is None:
            raise InvalidInputError(
                f"{place}: the answer {written[:40]!r} is unclear. Write yes or no, or nothing."
            )
        if answers.setdefault(key.rows[row_id], answer) != answer:
            raise InvalidInputError(f"{place}: an earlier line gives this row the other answer.")
    if not answers:
        raise InvalidInputError(f'{path} has no answers in its column "{ANSWER_COLUMN}".')
    return answers


def _majority(answers: list[bool]) -> float:
    yes = fmean(answers)
    return yes if yes == 0.5 else float(yes > 0.5)


def _judged(questions: Iterable[Question], verdicts: Verdicts) -> list[float]:
    return [verdicts[question] for question in questions if question in verdicts]


def _accuracy(key: Key, verdicts: Verdicts) -> list[Row]:
    groups = sorted((sample.entity.name, _judged(sample.links, verdicts)) for sample in key.samples)
    groups.append(("Overall", [verdict for _, judged in groups for verdict in judged]))
    return [
        {"entity": name, "accuracy": round(fmean(judged), 4), "links": len(judged)}
        for name, judged in groups
        if judged
    ]


def _precision(key: Key, verdicts: Verdicts) -> list[Row]:
    rows: list[Row] = []
    for depth in DEPTHS:
        # The methods are compared on the same aspects: those with a verdict for each.
        aspects = [
            rankings
            for sample in key.samples
            for rankings in sample.rankings
            if all(_judged(ranking[:depth], verdicts) for ranking in rankings.values())
        ]
        for method in METHODS if aspects else ():
            judged = [_judged(rankings[method][:depth], verdicts) for rankings in aspects]
            rows.append(
                {
                    "method": method,
                    "k": depth,
                    "P@k": round(fmean(map(fmean, judged)), 4),
                    "aspects": len(aspects),
                    "with k images": sum(len(rankings[method]) >= depth for rankings in aspects),
                    "images judged": sum(map(len, judged)),
                }
            )
    return rows
