"""What a text says around an entity: the mention, its sentence and its paragraph."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from aspectkg.errors import InvalidInputError
from aspectkg.sentences import Span, chunks

T = TypeVar("T")

_SHORTEST_PARAGRAPH = 200
_LONGEST_PARAGRAPH = 1500
# The end of a full line in mid-sentence, as mail and text editors wrap prose.
_WRAP = re.compile(r"(?m)^([^\n|]{50,120}[^\s.!?:|]) *\r?\n(?=\w)")


@dataclass(frozen=True)
class Context:
    mention: str
    """Empty if unknown."""
    sentence: str
    paragraph: str
    linked: tuple[str, ...] = ()
    """Titles that the paragraph is known to link to."""

    @property
    def views(self) -> tuple[str, str, str]:
        return self.mention, self.sentence, self.paragraph


class Paragraphs:
    def __init__(self, text: str) -> None:
        self._text = _WRAP.sub(lambda wrap: wrap[1].ljust(len(wrap[0])), text)
        self._runs = chunks(self._text, _SHORTEST_PARAGRAPH, _LONGEST_PARAGRAPH)

    def around(self, span: Span, *, with_mention: bool) -> Context:
        start, end = span
        runs = _overlapping(self._runs, span, lambda run: (run[0][0], run[-1][1]))
        own = [s for run in runs for s in _overlapping(run, span, lambda sentence: sentence)]
        if not own:
            raise InvalidInputError("The mention is blank.")
        return Context(
            self._text[start:end] if with_mention else "",
            self._text[own[0][0] : own[-1][1]],
            self._text[runs[0][0][0] : runs[-1][-1][1]],
        )

    def each(self, names: Sequence[Span]) -> list[Context]:
        """A context for every paragraph, centred on the sentences that name the entity, if any."""
        starts = sorted(start for start, _ in names)
        contexts = []
        for run in self._runs:
            paragraph = self._text[run[0][0] : run[-1][1]]
            naming = [
                self._text[a:b] for a, b in run if bisect_left(starts, a) < bisect_left(starts, b)
            ]
            contexts.append(Context("", " ".join(naming) or paragraph, paragraph))
        return contexts


def _overlapping(ordered: Sequence[T], span: Span, span_of: Callable[[T], Span]) -> Sequence[T]:
    first = bisect_right(ordered, span[0], key=lambda item: span_of(item)[1])
    return ordered[first : bisect_left(ordered, span[1], key=lambda item: span_of(item)[0])]
