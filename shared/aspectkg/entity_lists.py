"""Which entities to harvest: types by name, and files of titles."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aspectkg.eal_dataset import read_examples
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.formats.json_lines import LINES_NAME
from aspectkg.formats.tables import Header, NoHeaderError, Row, is_table, read_table
from aspectkg.formats.workbooks import is_workbook
from aspectkg.harvesting import EntityType
from aspectkg.linking import Failure
from aspectkg.names import fold, nearest, page_url
from aspectkg.settings import load_settings

PAPER_TYPES = Path(__file__).with_name("types.toml")
_COLUMNS = ("entity", "title", "name", "url")


def entity_types(names: Sequence[str], file: Path = PAPER_TYPES) -> list[EntityType]:
    """Each name is a type in the file, `all` of them, or a Wikidata class such as `Q35657`."""
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        known = {fold(name): EntityType(name=name, statements=s) for name, s in tables.items()}
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{file} is no file of types: {error}") from None
    chosen: list[EntityType] = []
    for name in names:
        if fold(name) in known:
            chosen.append(known[fold(name)])
        elif fold(name) == "all":
            chosen += known.values()
        elif re.fullmatch(r"[Qq]\d+", name):
            chosen.append(EntityType(name=name.upper(), statements={"P31": [name.upper()]}))
        else:
            close = nearest(name, {key: kind.name for key, kind in known.items()})
            raise NotFoundError.suggesting(f"{file.name} has no type {name!r}.", close)
    return chosen


def listed_entities(file: Path) -> list[str]:
    """A title, URL or id on each line or row, or the entities of an eal-dataset-2020 file."""
    if LINES_NAME.search(file.name):
        examples = read_examples(file, load_settings().max_page_bytes)
        targets = (e.target() for e in examples if not isinstance(e, Failure))
        names = [page_url(site, title) for site, _, title in targets]
    else:
        names = _in_column(file) if is_table(file) else _on_lines(file)
    # No title begins with "#".
    if found := list(dict.fromkeys(name for name in names if name and name[0] != "#")):
        return found
    raise InvalidInputError(f"{file} lists no entity.")


def _in_column(file: Path) -> list[str]:
    """The first of the known columns that the table has. A CSV file may be a bare list."""
    for column in _COLUMNS:
        with suppress(NoHeaderError):
            rows = list(read_table(file, [column]))
            if rows and (is_workbook(file) or not _is_listed_title(file, rows[0].header)):
                return [_title(file, row, column) for row in rows]
    if is_workbook(file):
        raise InvalidInputError(
            f"{file.name} has no rows under any of the columns {', '.join(_COLUMNS)}."
        )
    return _on_lines(file)


def _title(file: Path, row: Row, column: str) -> str:
    if not row.fault:
        return row[column]
    if len(row.header.names) > 1:
        raise InvalidInputError(f"Line {row.line} of {file.name} {row.fault}")
    return _on_lines(file)[row.line - 1]  # A title may begin with a quote.


def _is_listed_title(file: Path, header: Header) -> bool:
    """Pages are called "Name" and "URL" too. Right below another line, such a word is one."""
    is_alone_below = len(header.names) == 1 and header.line > 1
    return is_alone_below and bool(_on_lines(file)[header.line - 2])


def _on_lines(file: Path) -> list[str]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InvalidInputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    # A spreadsheet quotes a title that has a comma.
    return [re.sub(r'^"(.*,.*)"$', r"\1", line.strip()) for line in lines]
