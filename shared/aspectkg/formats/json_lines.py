"""Streams the JSON objects of a file, one a line, also from inside an archive."""

import bz2
import codecs
import gzip
import lzma
import math
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import orjson

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.settings import MIB, check_size

LINES_NAME = re.compile(r"\.(ndjson|jsonl|json)(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
TAR_NAME = re.compile(r"\.(tar|tgz|tar\.gz|tar\.bz2|tar\.xz)$", re.IGNORECASE)

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = MIB
# Real text shrinks a hundredfold at best, but a kilobyte of bzip2 can hold a gigabyte.
MAX_EXPANSION = 2000
_ALWAYS_UNPACKED = 256 * MIB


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
        elif opener := _OPENERS.get(path.suffix.lower()):
            with opener(path) as file:
                yield from _lines(file, str(path), limit, _most_unpacked(path))
        else:
            with path.open("rb") as file:
                yield from _lines(file, str(path), limit)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        raise InvalidInputError(f"It can't be read to its end: {error}") from None


def _most_unpacked(path: Path) -> int:
    return max(_ALWAYS_UNPACKED, MAX_EXPANSION * path.stat().st_size)


def _require_unpacked(size: int, most: float) -> None:
    if size > most:
        raise TooLargeError(
            f"It unpacks to over {MAX_EXPANSION:,} times its size. Unpack it first."
        )


def _archive_lines(path: Path, limit: int) -> Iterator[Line]:
    with tarfile.open(path) as archive:
        for member in archive:
            _require_unpacked(member.offset_data + member.size, _most_unpacked(path))
            name = PurePosixPath(member.name)
            wanted = name.suffix.lower() in (".ndjson", ".jsonl", ".json")
            if not member.isfile() or not wanted or name.name.startswith("."):
                continue
            if file := archive.extractfile(member):
                yield from _lines(file, f"{path}: {name}", limit)


def _lines(file: IO[bytes], name: str, limit: int, most: float = math.inf) -> Iterator[Line]:
    size = 0

    def read(length: int) -> bytes:
        nonlocal size
        size += len(data := file.readline(length))
        _require_unpacked(size, most)
        return data

    # The slack holds a byte-order mark, a line end and one byte too many.
    for number, raw in enumerate(iter(lambda: read(limit + 6), b""), 1):
        rest = raw
        while rest and not rest.endswith(b"\n"):
            rest = read(_CHUNK)
        data = raw.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
        if number == 1 and b"\0" in data[:4]:
            raise InvalidInputError("It is not UTF-8 text. Save it as UTF-8.")
        if number == 1 and data.strip() in (b"[", b"{"):
            raise InvalidInputError("Its JSON is spread over lines. Write one object a line.")
        if number == 1 and b"}\r{" in data:
            raise InvalidInputError("Its lines end in CR alone. Save it with LF or CRLF.")
        if data.strip() or len(data) > limit:
            yield Line(f"{name}, line {number}", data, limit)
