"""Spearman's correlation of each measure with people's scores."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from aspectkg.batching import batches
from aspectkg.errors import InvalidInputError
from aspectkg.formats import image_pairs
from aspectkg.formats.tables import Row
from aspectkg.jobs import JobCounts, JobItem, Report, Table
from aspectkg.scoring import Floats, Ints
from aspectkg.settings import Settings
from aspectkg.vectors import Vectors
from aspectkg_retrieval.similarity.service import Reader, Transform

_SCORE_COLUMNS = ("similarity", "human", "rating", "score")
_LEAST_PAIRS = 3
_RESAMPLES = 1000


def spearman(first: Ints, second: Ints, counts: Floats) -> float:
    """Of two lists of levels, as if each item came `counts` times. NaN if either is constant."""
    centred = []
    for levels in (first, second):
        tied = np.bincount(levels, counts)
        centred.append((tied.cumsum() - tied / 2 - counts.sum() / 2)[levels])
    x, y = centred
    spread = math.sqrt((counts * x * x).sum() * (counts * y * y).sum())
    return float((counts * x * y).sum() / spread) if spread else math.nan


def with_interval(scores: Floats, truth: Floats, pairs: Ints) -> list[float]:
    """The correlation and its 95% interval. Images are resampled, since pairs share them."""
    levels = [np.unique(values, return_inverse=True)[1] for values in (scores, truth)]
    images, rng = pairs.max() + 1, np.random.default_rng(0)
    draws = (
        np.bincount(rng.integers(images, size=images), minlength=images) for _ in range(_RESAMPLES)
    )
    whole, *resampled = (
        spearman(levels[0], levels[1], (drawn[pairs[:, 0]] * drawn[pairs[:, 1]]).astype(float))
        for drawn in chain([np.ones(images, np.int64)], draws)
    )
    usable = [value for value in resampled if not math.isnan(value)]
    return [whole, *np.percentile(usable, [2.5, 97.5]).tolist()] if usable else []


def _tables(sources: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """Each table with its pictures' folder: the source that follows it, or else its own."""
    paths = list(map(Path, sources))
    for path, following in zip(paths, [*paths[1:], None], strict=False):
        if not path.is_dir():
            yield path, following if following and following.is_dir() else path.parent


def _inside(folder: Path, name: str) -> Path:
    """The table may be a stranger's, and this machine a server."""
    path = Path(os.path.normpath(folder / name))
    if not path.is_relative_to(os.path.normpath(folder)):
        raise InvalidInputError("It lies outside the folder of pictures.")
    return path


def _rating(row: Row, column: str) -> float:
    try:
        value = float(row[column].replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InvalidInputError(f"Line {row.line} has no number as its {column}.")
    return value


class Evaluation:
    def __init__(
        self,
        measures: Mapping[str, tuple[Reader, Transform]],
        record: Callable[[Sequence[JobItem], JobCounts | None], None],
        settings: Settings,
    ) -> None:
        self._measures = measures
        self._record = record
        self._settings = settings

    def run(self, sources: Sequence[str], limit: int) -> Report:
        tables = [self._table(file, folder, limit) for file, folder in _tables(sources)]
        if not tables:
            raise InvalidInputError("Similarity is scored on a table of pairs. Give its file.")
        notes = [f"Chance is 0. Intervals are 95%, from {_RESAMPLES:,} resamples of the images."]
        if "wikidata-combined" not in self._measures:
            notes.append("`aspectkg similarity --fetch-wikidata` adds the two Wikidata measures.")
        return Report(tables=tables, notes=notes)

    def _table(self, file: Path, folder: Path, limit: int) -> Table:
        rated = self._rated(file)
        total = len(rated)
        rated = [rated[i] for i in sorted(np.random.default_rng(0).permutation(total)[:limit])]
        pictures = image_pairs.Pictures(partial(_inside, folder), self._settings.max_image_bytes)
        read: dict[Reader, dict[str, Vectors]] = {}
        for reader in dict.fromkeys(reader for reader, _ in self._measures.values()):
            pairs = (pair for pair, _ in rated)
            read[reader] = pictures.vectors(pairs, reader, lambda _: self._record((), None))
        self._problems("image", pictures.failures.items())
        rated = [item for item in rated if pictures.failures.keys().isdisjoint(item[0])]
        truth = np.array([rating for _, rating in rated])
        if len(rated) < _LEAST_PAIRS:
            cause = next((f" {n}: {why}" for n, why in pictures.failures.items()), "")
            raise InvalidInputError(
                f"{file.name} has fewer than {_LEAST_PAIRS} pairs with a score and two pictures "
                f"that can be read. --images names their folder.{cause}"
            )
        if not np.ptp(truth):
            raise InvalidInputError(f"Every pair in {file.name} has the same score.")
        names, ends = np.unique([pair for pair, _ in rated], return_inverse=True)
        rows: list[dict[str, str | int | float]] = []
        for measure, (reader, transform) in self._measures.items():
            made = transform(np.stack([read[reader][name] for name in names]))
            signatures = dict(zip(names, made, strict=True))
            scores = np.array([image_pairs.score(signatures, pair) for pair, _ in rated])
            found = with_interval(scores, truth, ends.reshape(-1, 2))
            rows.append(
                {"measure": measure, **dict(zip(("spearman", "low", "high"), found, strict=False))}
            )
        self._record((), JobCounts(examples=len(rated)))
        title = f"{file.name}: {len(rated):,} of {total:,} pairs, {len(names):,} images"
        return Table(title=title, rows=rows)

    def _rated(self, file: Path) -> list[tuple[tuple[str, str], float]]:
        rows = image_pairs.read_pairs(file, _SCORE_COLUMNS)
        column = next((name for name in _SCORE_COLUMNS if name in rows[0].header.positions), None)
        if column is None:
            raise InvalidInputError(
                f"{file.name} has no column of scores. Name it one of {', '.join(_SCORE_COLUMNS)}."
            )
        rated, faults = [], []
        for row in rows:
            try:
                rated.append((image_pairs.names_of(row), _rating(row, column)))
            except InvalidInputError as error:
                faults.append((file.name, str(error)))
        self._problems("example", faults)
        return rated

    def _problems(self, kind: str, found: Iterable[tuple[str, str]]) -> None:
        items = (JobItem(kind=kind, item=n, status="problem", message=why) for n, why in found)
        for some in batches(items, 1000):
            self._record(some, None)
