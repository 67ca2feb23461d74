"""Writes CSV files and workbooks in which text stays text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path

from aspectkg.errors import TooLargeError, needs_extra
from aspectkg.formats.workbooks import MAX_ROWS, is_workbook

Cell = str | int | float | Decimal | None

# A spreadsheet that is set to another separator also starts a cell after a semicolon or a tab.
_BEFORE_FORMULA = re.compile(r'(?:^(?=\s*[=+\-@])|(?<=[;\t])(?=[ "]*[=+\-@]))')
_NEGATIVE_NUMBER = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-F]{4}_)")
_MOST_CELL_CHARS = 32_767


def safe_cell(cell: Cell) -> Cell:
    """Puts an apostrophe before text that would be run as a formula. Numbers stay numbers."""
    return _BEFORE_FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def copied(cells: Iterable[str]) -> list[Cell]:
    """A user's own cells, to write out again. A negative number must not gain an apostrophe."""
    return [Decimal(cell) if _NEGATIVE_NUMBER.fullmatch(cell) else cell for cell in cells]


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]], *, marked: bool = True
) -> None:
    # Excel takes a file for UTF-8 only if it has a byte order mark.
    with path.open("w", encoding="utf-8-sig" if marked else "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(safe_cell, header))
        writer.writerows(map(safe_cell, row) for row in rows)


def write_xlsx(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Text is typed as text, so it needs no apostrophe, and `007` keeps its zeros."""
    with needs_extra():
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(value: Cell) -> object:
        if not isinstance(value, str):
            return value
        if len(value) > _MOST_CELL_CHARS:
            raise TooLargeError(f"Excel holds {_MOST_CELL_CHARS:,} characters a cell. Write CSV.")
        cell = WriteOnlyCell(sheet, _LIKE_AN_ESCAPE.sub("_x005F_", _NOT_XML.sub(" ", value)))
        cell.data_type = "s"
        return cell

    try:
        for number, row in enumerate(chain([header], rows), 1):
            if number > MAX_ROWS:
                raise TooLargeError(f"Excel holds {MAX_ROWS:,} rows a sheet. Write CSV.")
            sheet.append([typed(value) for value in row])
    finally:
        sheet.close()
    book.save(path)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A workbook or CSV, by the file's suffix."""
    (write_xlsx if is_workbook(path) else write_csv)(path, header, rows)
