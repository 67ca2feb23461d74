"""Reads a collection's tables and JSON, whatever their field names, as its mapping says."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import orjson

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.formats.json_lines import LINES_NAME, read_lines
from aspectkg.formats.tables import column_key, is_table, read_table
from aspectkg.mappings import FieldMapping
from aspectkg.pictures import is_picture
from aspectkg.settings import MIB

MAX_JSON_BYTES = 256 * MIB

_key = lru_cache(maxsize=4096)(column_key)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row or a JSON object. Several may be about one record."""

    place: str
    fields: dict[str, list[str]]
    """The texts in each of the mapping's fields."""
    fault: InvalidInputError | None = None

    def texts(self, fields: Sequence[str]) -> list[str]:
        return [text for field in fields for text in self.fields[field]]

    def parts(self, fields: Sequence[str], separators: str) -> list[str]:
        between = f"[\r\n{re.escape(separators)}]"
        split = (
            [text] if text.startswith("data:") else re.split(between, text)
            for text in self.texts(fields)
        )
        return [part.strip() for parts in split for part in parts if part.strip()]


def is_collection_file(path: Path) -> bool:
    # Excel keeps a file named ~$NAME beside a workbook that is open.
    return (is_table(path) or bool(LINES_NAME.search(path.name))) and not path.name.startswith("~$")


def read_entries(path: Path, mapping: FieldMapping, limit: int) -> Iterator[Entry]:
    """Raises `InvalidInputError`, at any step, if the file as a whole can't be trusted."""
    if path.suffix.lower() == ".json":
        for number, record in enumerate(_json_records(path, mapping.records), 1):
            yield _json_entry(f"{path}, record {number}", record, mapping.fields())
    elif LINES_NAME.search(path.name):
        for line in read_lines(path, limit):
            try:
                yield _json_entry(line.place, line.parse(), mapping.fields())
            except InvalidInputError as error:
                yield Entry(line.place, {}, error)
    else:
        yield from _table_entries(path, mapping, limit)


def named_pictures(path: Path, mapping: FieldMapping, limit: int) -> list[Path]:
    """The pictures beneath a file's folder that must travel with it."""
    named: set[str] = set()
    with suppress(InvalidInputError):  # The job that reads the file says what is wrong with it.
        for entry in (
            read_entries(path, mapping, limit) if mapping.images and path.is_file() else ()
        ):
            named.update(() if entry.fault else entry.parts(mapping.images, mapping.separators))
    found, folder = [], path.parent.resolve()
    for name in named | {unicodedata.normalize("NFD", name) for name in named}:
        inside = PurePosixPath(mapping.image_folder.replace("\\", "/"), name.replace("\\", "/"))
        with suppress(OSError, ValueError, RuntimeError):
            real = (folder / inside).resolve(strict=True).relative_to(folder)
            if is_picture(real) and not any(part.startswith(".") for part in real.parts):
                found.append(path.parent / inside)
    return sorted({file for file in found if file.is_relative_to(path.parent)})


def _table_entries(path: Path, mapping: FieldMapping, limit: int) -> Iterator[Entry]:
    spelled = {_key(field): field for field in mapping.fields()}
    columns = {field: spelled[_key(field)] for field in mapping.fields()}
    for row in read_table(path, [*spelled.values()], max_row_chars=limit, sheet=mapping.sheet):
        place = f"{path}, line {row.line}"
        try:
            yield Entry(place, {f: [row[c]] if row[c] else [] for f, c in columns.items()})
        except InvalidInputError as error:
            yield Entry(place, {}, error)


def _json_records(path: Path, within: str) -> list[Any]:
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise TooLargeError(f"It has more than {MAX_JSON_BYTES:,} bytes. Save it as .jsonl.")
        document = orjson.loads(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise InvalidInputError(f"It can't be read: {error.strerror}.") from None
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(
            f"It is not valid UTF-8 JSON: {error}. If it has a record a line, name it .jsonl."
        ) from None
    records = _found(document, within) if within else _flat(document)
    if within and not records:
        raise InvalidInputError(f'It has no records under "{within}".')
    return records


def _json_entry(place: str, record: object, fields: Sequence[str]) -> Entry:
    if not isinstance(record, dict):
        return Entry(place, {}, InvalidInputError("It is not a JSON object."))
    texts = {}
    for field in fields:
        found = _found(record, field)
        if inner := next((value for value in found if isinstance(value, dict) and value), None):
            example = f"{field}.{next(iter(inner))}"
            message = f'Its field "{field}" holds objects. Map a key of theirs, as in "{example}".'
            return Entry(place, {}, InvalidInputError(message))
        texts[field] = [text for value in found if value != {} and (text := _text(value))]
    return Entry(place, texts)


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).upper() if isinstance(value, bool) else str(value).strip()


def _flat(value: object) -> list[Any]:
    found, waiting = [], [value]
    while waiting:
        if isinstance(item := waiting.pop(), list):
            waiting += reversed(item)
        elif item is not None:
            found.append(item)
    return found


def _found(within: object, path: str) -> list[Any]:
    """A step is a key, or the `label` of a `{"label", "value" or "values"}`. Keys can hold dots."""
    found = []
    steps = path.split(".")
    for item in (item for item in _flat(within) if isinstance(item, dict)):
        keyed = {_key(key): value for key, value in item.items()}
        if isinstance(label := keyed.get("label"), str):
            keyed.setdefault(_key(label), [keyed.get("value"), keyed.get("values")])
        for taken in range(len(steps), 0, -1):
            if (key := _key(".".join(steps[:taken]))) in keyed:
                rest = ".".join(steps[taken:])
                found += _found(keyed[key], rest) if rest else _flat(keyed[key])
                break
    return found
