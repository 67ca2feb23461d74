"""Writes CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

Cell = str | int | float | Decimal | None

# A spreadsheet that is set to another separator also starts a cell after a semicolon or a tab.
_BEFORE_FORMULA = re.compile(r'(?:^(?=\s*[=+\-@])|(?<=[;\t])(?=[ "]*[=+\-@]))')


def safe_cell(cell: Cell) -> Cell:
    """Puts an apostrophe before text that would be run as a formula. Numbers stay numbers."""
    return _BEFORE_FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]], *, marked: bool = True
) -> None:
    # Excel takes a file for UTF-8 only if it has a byte order mark.
    with path.open("w", encoding="utf-8-sig" if marked else "utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(safe_cell, header))
        writer.writerows(map(safe_cell, row) for row in rows)
