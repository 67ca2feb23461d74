"""Word vectors from a word2vec file, text or binary."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from aspectkg.errors import InvalidInputError
from aspectkg.vectors import Vectors, unit

_MOST_DIMENSIONS = 10_000
_LONGEST_WORD = 1000
_SIZES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d+)\s+(\d+)\s*")


def read_word_vectors(path: Path, words: Sequence[str]) -> Vectors:
    """Streams the file. A lower-case word takes its first spelling there, or zeros with none."""
    rows = {word: row for row, word in enumerate(words)}
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if not (sizes := _SIZES.fullmatch(file.readline(100))):
                raise ValueError("its first line must give the numbers of words and of dimensions")
            count, dimensions = map(int, sizes.groups())
            if not 0 < dimensions <= _MOST_DIMENSIONS:
                raise ValueError(f"it states {dimensions} dimensions")
            table = np.zeros((len(words), dimensions), np.float32)
            binary = ".bin" in map(str.lower, path.suffixes)
            for word, values in _entries(file, count, dimensions, binary):
                if (row := rows.pop(word.decode(errors="replace").casefold(), None)) is not None:
                    table[row] = np.frombuffer(values, "<f4") if binary else values.split()
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InvalidInputError(
            f"{path} can't be read as word2vec vectors (binary only if named .bin): {error}"
        ) from None
    return unit(table)


def _entries(
    file: IO[bytes] | gzip.GzipFile, count: int, dimensions: int, binary: bool
) -> Iterator[tuple[bytes, bytes]]:
    for number in range(count):
        if binary:
            word = b""
            while (byte := file.read(1)) not in (b" ", b"") and len(word) < _LONGEST_WORD:
                word += byte
            values = file.read(4 * dimensions)
        else:
            word, _, values = file.readline(_LONGEST_WORD + 40 * dimensions).partition(b" ")
        if not values:
            raise ValueError(f"it ends after {number} of {count} words")
        yield word.strip(), values
