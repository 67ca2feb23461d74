"""Results go to standard output; progress and messages go to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from time import monotonic

from pydantic import BaseModel

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_INTERVAL = 5
SHOWN_PROBLEMS = 10


def plain(text: str) -> str:
    """Harvested text must not reach the terminal as commands."""
    return _CONTROL.sub(" ", text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def say_problems(problems: Sequence[str]) -> None:
    for problem in problems[:SHOWN_PROBLEMS]:
        say(f"problem: {problem}")
    if len(problems) > SHOWN_PROBLEMS:
        say(f"... and {len(problems) - SHOWN_PROBLEMS:,} more: --json lists them all.")


def print_json(result: BaseModel | dict[str, object]) -> None:
    if isinstance(result, BaseModel):
        print(result.model_dump_json(ensure_ascii=True), flush=True)
    else:
        print(json.dumps(result), flush=True)


def print_result(result: BaseModel | dict[str, object], in_words: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(plain(in_words))


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    from rich.cells import cell_len

    lines = [[plain(str(cell)) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    for line in lines:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=False))
        print("  ".join(padded).rstrip())


@contextmanager
def progress(label: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that shows the latest state: live on a terminal, or as a line at times."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(label) as status:
            yield lambda state: status.update(Text(f"{label}: {state}"))
        return
    last = monotonic()

    def log(state: str) -> None:
        nonlocal last
        if monotonic() - last >= _LOG_INTERVAL:
            last = monotonic()
            say(f"{label}: {state}")

    yield log
