"""Writing a user's table out again, with columns added."""

import codecs
from collections.abc import Iterable, Sequence
from pathlib import Path

from aspectkg.errors import InvalidInputError
from aspectkg.formats.spreadsheets import Cell, write_csv, write_xlsx
from aspectkg.formats.tables import Header
from aspectkg.formats.workbooks import is_workbook
from aspectkg.whole import whole_file


def require_no_loss(source: Path, header: Header, out: Path) -> None:
    """A copy has only the table, so it may replace only a file that has nothing else."""
    if out.exists() and out.samefile(source) and (is_workbook(source) or header.line > 1):
        lost = "formats and other sheets" if is_workbook(source) else "lines above the header"
        raise InvalidInputError(f"Writing over {source} would lose its {lost}. Change --out.")


def write_copy(
    source: Path, out: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    with source.open("rb") as file:
        from_excel = is_workbook(source) or file.read(3) == codecs.BOM_UTF8
    with whole_file(out) as draft:
        if is_workbook(out):
            write_xlsx(draft, header, rows)
        else:
            write_csv(draft, header, rows, marked=from_excel)
