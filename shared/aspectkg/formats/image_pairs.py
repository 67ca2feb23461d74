"""Tables that name two pictures in each row, and scoring their rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from aspectkg.batching import image_batches
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.formats.tables import Row, read_table
from aspectkg.pictures import read_picture
from aspectkg.vectors import ImageVectors, Vectors

COLUMNS = ("image_a", "image_b")
_SPELLINGS = {"image_1": "image_a", "image_2": "image_b"}


def read_pairs(file: Path, optional: Sequence[str] = ()) -> list[Row]:
    rows = list(read_table(file, COLUMNS, optional, spellings=_SPELLINGS))
    if not rows:
        raise InvalidInputError(f"{file.name} has no pairs below its header.")
    return rows


def names_of(row: Row) -> tuple[str, str]:
    for column in COLUMNS:
        if not row[column]:
            raise InvalidInputError(f"Line {row.line} has no {column}.")
    return row["image_a"].replace("\\", "/"), row["image_b"].replace("\\", "/")


def with_folders(sources: Iterable[str]) -> list[str]:
    """Follows each table that is given no folder by the folder `images` beside it, if any."""
    paths = list(map(Path, sources))
    listed = []
    for path, following in zip(paths, [*paths[1:], None], strict=False):
        listed.append(str(path))
        beside = path.parent / "images"
        if path.is_file() and not (following and following.is_dir()) and beside.is_dir():
            listed.append(str(beside))
    return listed


class Pictures:
    """Reads each picture once. One that can't be used is noted in `failures`."""

    def __init__(self, locate: Callable[[str], Path], max_bytes: int) -> None:
        self._locate = locate
        self._max_bytes = max_bytes
        self.failures: dict[str, str] = {}

    def vectors(
        self,
        pairs: Iterable[tuple[str, str]],
        embed: Callable[[Sequence[bytes]], ImageVectors],
        on_progress: Callable[[int], None],
    ) -> dict[str, Vectors]:
        found: dict[str, Vectors] = {}
        for batch in image_batches(self._files(sorted({name for pair in pairs for name in pair}))):
            result = embed([data for _, data in batch])
            rows = iter(result.vectors)
            for (name, _), outcome in zip(batch, result.outcomes, strict=True):
                if isinstance(outcome, ErrorInfo):
                    self.failures[name] = outcome.message
                else:
                    found[name] = next(rows)
            on_progress(len(found))
        return found

    def _files(self, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        for name in names:
            try:
                yield name, read_picture(self._locate(name), self._max_bytes)
            except InvalidInputError as error:
                self.failures[name] = str(error)


def score(signatures: Mapping[str, Vectors], pair: tuple[str, str]) -> float:
    return float(np.clip(signatures[pair[0]] @ signatures[pair[1]], -1, 1))
