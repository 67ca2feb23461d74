"""Reads comma-, semicolon- and tab-separated tables, and Excel workbooks, as people save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.formats.workbooks import is_workbook, open_sheets
from aspectkg.names import fold

SEPARATORS = ",;\t|"
MAX_HEADER_LINE = 50
MAX_ROW_CHARS = 32 * 1024 * 1024
MAX_COLUMNS = 16_384
"""Excel's own limit."""

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\r?\n?', re.IGNORECASE)
_NO_SEPARATOR = "\0"
_FAILED_FORMULAS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"})


class NoHeaderError(InvalidInputError):
    """No line names the required columns."""


@dataclass(frozen=True, slots=True)
class Header:
    names: list[str]
    """Every column, as the file spells it."""
    positions: dict[str, int]
    """Where each wanted column is. An optional one that the file lacks has no entry."""
    separator: str
    line: int
    sheet: str = ""


@dataclass(frozen=True, slots=True)
class Row:
    """`row["caption"]` is that cell, trimmed; `""` for an absent column or an `#N/A`.

    Reading a malformed row raises `InvalidInputError`, and the rows after it are still good.
    """

    header: Header
    line: int
    """The line of the file on which the row starts, from 1."""
    cells: list[str]
    fault: str = ""

    def __getitem__(self, column: str) -> str:
        if self.fault:
            raise InvalidInputError(f"Line {self.line} {self.fault}")
        position = self.header.positions.get(column, len(self.cells))
        cell = self.cells[position].strip() if position < len(self.cells) else ""
        return "" if cell in _FAILED_FORMULAS else cell


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") or is_workbook(path)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    spellings: Mapping[str, str] | None = None,
    max_row_chars: int = MAX_ROW_CHARS,
    sheet: str = "",
) -> Iterator[Row]:
    """Streams the rows below the first line that names all `required` columns.

    `spellings` maps other names of a column to the wanted one. Raises `InvalidInputError`, at
    any step, if the file as a whole can't be trusted. Of a workbook, it reads `sheet`, or else the
    one sheet that has those columns.
    """
    wanted = {column_key(name): name for name in (*required, *optional)}
    wanted |= {column_key(other): name for other, name in (spellings or {}).items()}
    # The csv module has one limit for the whole process, 128 KiB unless raised.
    csv.field_size_limit(max(csv.field_size_limit(), max_row_chars))
    try:
        if is_workbook(path):
            yield from _sheet_rows(path, sheet, required, wanted)
            return
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = _bounded_lines(file, max_row_chars)
            head = list(islice(lines, MAX_HEADER_LINE))
            header = _find_header(head, required, wanted)
            yield from _rows(chain(head[header.line - 1 :], lines), header, max_row_chars)
    except UnicodeDecodeError:
        raise InvalidInputError(f'{path.name} is not UTF-8. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InvalidInputError(f"{path.name} can't be read: {error.strerror}.") from None
    except InvalidInputError as error:
        raise type(error)(f"{path.name} {error}") from None


def column_key(name: str) -> str:
    return fold(name.replace("-", " ")).replace(" ", "")


def _bounded_lines(file: TextIO, limit: int) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
        if len(line) > limit:
            raise TooLargeError(f"has more than {limit:,} characters on line {number}.")
        if "\0" in line:
            raise InvalidInputError(
                f'has a NUL byte on line {number}, so it is not UTF-8 text. Save it as "CSV UTF-8".'
            )
        yield line


def _find_header(head: list[str], required: Sequence[str], wanted: Mapping[str, str]) -> Header:
    if not any(line.strip() for line in head):
        raise InvalidInputError("is empty.")
    stated = _SEPARATOR_LINE.fullmatch(head[0])

    def read(index: int) -> Header:
        readings = [
            (_require_width(_first_row(head[index:], separator), index + 1), separator)
            for separator in (stated[1] if stated else SEPARATORS)
        ]
        names, separator = max(
            readings, key=lambda it: (sum(column_key(name) in wanted for name in it[0]), len(it[0]))
        )
        # One column does not show its separator, so a comma in a cell may well be unquoted.
        return Header(names, {}, separator if len(names) > 1 else _NO_SEPARATOR, index + 1)

    return _first_header(map(read, range(1 if stated else 0, len(head))), required, wanted)


def _first_header(
    candidates: Iterable[Header], required: Sequence[str], wanted: Mapping[str, str]
) -> Header:
    nearest: tuple[int, list[str]] = (-1, [])
    for header in candidates:
        columns = [wanted.get(column_key(name)) for name in header.names]
        found = sum(name in columns for name in required)
        if found == len(required):
            header.positions.update(_positions(columns, header.line))
            return header
        if found > nearest[0] and any(header.names):
            nearest = (found, header.names)
    present = {wanted.get(column_key(name)) for name in nearest[1]}
    missing = ", ".join(f'"{name}"' for name in required if name not in present)
    raise NoHeaderError(
        f"has no column {missing} in its first {MAX_HEADER_LINE} lines. "
        f"The nearest to a header is: {', '.join(nearest[1])[:200]}"
    )


def _sheet_rows(
    path: Path, sheet: str, required: Sequence[str], wanted: Mapping[str, str]
) -> Iterator[Row]:
    with open_sheets(path) as sheets:
        chosen = [name for name in sheets if not sheet or fold(name) == fold(sheet)]
        if not chosen:
            raise InvalidInputError(f'has no sheet "{sheet}", only: {", ".join(sheets)}.')
        heads = {name: list(islice(sheets[name], MAX_HEADER_LINE)) for name in chosen}
        candidates = {
            name: [Header(names, {}, ",", line, name) for line, names in enumerate(head, 1)]
            for name, head in heads.items()
        }
        fitting = [
            name
            for name, head in heads.items()
            if any(set(required) <= {wanted.get(column_key(cell)) for cell in row} for row in head)
        ]
        if len(fitting) > 1:
            raise InvalidInputError(
                f"has such a table on several sheets: {', '.join(fitting)}. "
                "Name one, or hide the others."
            )
        every = (header for name in fitting or chosen for header in candidates[name])
        header = _first_header(every, required, wanted)
        below = chain(heads[header.sheet][header.line :], sheets[header.sheet])
        for line, cells in enumerate(below, header.line + 1):
            if cells != header.names and any(map(str.strip, cells)):
                yield Row(header, line, cells)


def _first_row(lines: list[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except (csv.Error, ValueError):
        return []


def _require_width(cells: list[str], line: int) -> list[str]:
    if len(cells) > MAX_COLUMNS:
        raise TooLargeError(f"has more than {MAX_COLUMNS:,} columns on line {line}.")
    return cells


def _positions(columns: list[str | None], line: int) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, column in enumerate(columns):
        if column and positions.setdefault(column, position) != position:
            raise InvalidInputError(f'has the column "{column}" twice on line {line}. Keep one.')
    return positions


def _rows(lines: Iterator[str], header: Header, limit: int) -> Iterator[Row]:
    """`lines` start with the header's."""
    latest = ""
    noted = (latest := text for text in lines)
    reader = csv.reader(noted, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num
        try:
            cells = _require_width(next(reader), line)
        except StopIteration:
            return
        except csv.Error as error:
            # Past its own line, an open quote has swallowed rows, and nobody can tell how many.
            if header.line + reader.line_num > line + 1:
                raise InvalidInputError(
                    f"has a quote on line {line} that is not closed properly ({error})."
                ) from None
            if line > header.line:
                # Commands that copy the user's rows must not write this one out empty.
                cells = _first_row([latest.rstrip("\r\n")], header.separator)
                yield Row(header, line, cells, 'has a stray quote. Inside quotes, write it as "".')
            continue
        if sum(map(len, cells)) > limit:
            raise TooLargeError(f"has more than {limit:,} characters in the row on line {line}.")
        # A single column tells an empty text from a blank line by its quotes.
        is_quoted_alone = len(header.names) == 1 and '"' in latest
        is_blank = not any(map(str.strip, cells)) and not is_quoted_alone
        # Files joined end to end repeat their header.
        if is_blank or cells == header.names:
            continue
        fault = ""
        if any(cell.strip() for cell in cells[len(header.names) :]):
            fault = (
                f"has {len(cells)} cells and the header has {len(header.names)}. "
                f"Put quotes around a cell that holds {header.separator!r}."
            )
        yield Row(header, line, cells, fault)
