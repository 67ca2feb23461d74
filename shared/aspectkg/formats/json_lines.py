"""Streams the JSON objects of a file, one a line, also from inside an archive."""

import bz2
import codecs
import gzip
import lzma
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import orjson

from aspectkg.errors import InvalidInputError
from aspectkg.settings import check_size

LINES_NAME = re.compile(r"\.(ndjson|jsonl|json)(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
TAR_NAME = re.compile(r"\.(tar|tgz|tar\.gz|tar\.bz2|tar\.xz)$", re.IGNORECASE)

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 1 << 20


@dataclass(frozen=True, slots=True)
class Line:
    place: str
    """The file and line number, for messages."""
    data: bytes
    """Cut just past the limit, if the line is longer."""
    limit: int

    def parse(self) -> dict[str, Any]:
        check_size(len(self.data), self.limit, "max_page_bytes")
        try:
            value = orjson.loads(self.data)
        except orjson.JSONDecodeError as error:
            raise InvalidInputError(
                f"It is not valid UTF-8 JSON: {error.msg}, at column {error.colno}."
            ) from None
        if not isinstance(value, dict):
            raise InvalidInputError("It is not a JSON object. Write one object a line.")
        return value


def read_lines(path: Path, limit: int) -> Iterator[Line]:
    """Leaves out blank lines. Raises `InvalidInputError` where the file itself is damaged."""
    try:
        if TAR_NAME.search(path.name):
            yield from _archive_lines(path, limit)
        else:
            with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
                yield from _lines(file, str(path), limit)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        raise InvalidInputError(f"It can't be read to its end: {error}") from None


def _archive_lines(path: Path, limit: int) -> Iterator[Line]:
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            wanted = name.suffix.lower() in (".ndjson", ".jsonl", ".json")
            if not member.isfile() or not wanted or name.name.startswith("."):
                continue
            if file := archive.extractfile(member):
                yield from _lines(file, f"{path}: {name}", limit)


def _lines(file: IO[bytes], name: str, limit: int) -> Iterator[Line]:
    # The slack holds a byte-order mark, a line end and one byte too many.
    for number, raw in enumerate(iter(lambda: file.readline(limit + 6), b""), 1):
        rest = raw
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(_CHUNK)
        data = raw.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
        if number == 1 and b"\0" in data[:4]:
            raise InvalidInputError("It is not UTF-8 text. Save it as UTF-8.")
        if number == 1 and data.strip() in (b"[", b"{"):
            raise InvalidInputError("Its JSON is spread over lines. Write one object a line.")
        if number == 1 and b"}\r{" in data:
            raise InvalidInputError("Its lines end in CR alone. Save it with LF or CRLF.")
        if data.strip() or len(data) > limit:
            yield Line(f"{name}, line {number}", data, limit)
