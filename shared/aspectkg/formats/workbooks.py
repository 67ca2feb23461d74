"""Reads the cells of an Excel workbook as text, as a person sees them."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any

from aspectkg.errors import InvalidInputError, TooLargeError, needs_extra

MAX_UNPACKED_BYTES = 512 * 1024 * 1024
MAX_ROWS = 1_048_576
"""Excel's own limit."""
MAX_CELLS = 50_000_000
"""In a sheet. A row has those up to its last, so one stray cell can make it 16,384 wide."""

_DIGITS = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xls")


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Iterator[list[str]]]]:
    """The rows of each visible sheet, by its name. Messages continue the file's name."""
    with needs_extra():
        import openpyxl

    with path.open("rb") as file:
        with _failing_clearly(), zipfile.ZipFile(file) as archive, warnings.catch_warnings():
            # zipfile reads no more of a member than its stated size.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TooLargeError(f"unpacks to more than {MAX_UNPACKED_BYTES:,} bytes.")
            warnings.simplefilter("ignore")  # About styles and the like, which are not read.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield {s.title: _rows(s) for s in book.worksheets if s.sheet_state == "visible"}


@contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        yield
    except InvalidInputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise InvalidInputError(
            f"can't be read as a workbook ({error}). Save it as .xlsx, without a password."
        ) from None


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    with _failing_clearly():
        cells = characters = 0
        for number, row in enumerate(sheet.iter_rows(), 1):
            texts = ["" if c.value is None or c.data_type == "e" else _shown(c) for c in row]
            cells += len(texts)
            # A text is stored once, however many cells have it.
            characters += sum(map(len, texts))
            if number > MAX_ROWS or cells > MAX_CELLS or characters > MAX_UNPACKED_BYTES:
                raise TooLargeError(
                    f"has more than {MAX_ROWS:,} rows, {MAX_CELLS:,} cells or "
                    f"{MAX_UNPACKED_BYTES:,} characters in a sheet."
                )
            yield texts


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        # Excel's own escapes, such as that of a carriage return.
        return re.sub("_x00([01][0-9A-F]|5F)_", lambda m: chr(int(m[1], 16) or 32), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    if not isinstance(value, int | float):
        return str(value)
    if not (digits := _DIGITS.fullmatch(cell.number_format)):
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    # An inventory number is often a number formatted as 0000 or 0.00.
    thousands, whole, places, percent = digits.groups("")
    width = (value < 0) + len(whole) + (len(places) + 1 if places else 0)
    number = value * 100 if percent else value
    return f"{number:0{width}{',' if thousands else ''}.{len(places)}f}{percent}"
