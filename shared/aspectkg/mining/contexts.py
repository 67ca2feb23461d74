"""What a text says around an entity: the mention, its sentence and its paragraph."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from aspectkg.errors import InvalidInputError
from aspectkg.sentences import Span, chunks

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
        runs = [run for run in self._runs if run[0][0] < end and run[-1][1] > start]
        own = [(a, b) for run in runs for a, b in run if a < end and b > start]
        if not own:
            raise InvalidInputError("The mention is blank.")
        return Context(
            self._text[start:end] if with_mention else "",
            self._text[own[0][0] : own[-1][1]],
            self._text[runs[0][0][0] : runs[-1][-1][1]],
        )

    def each(self, names: Sequence[Span]) -> list[Context]:
        """A context for every paragraph, centred on the sentences that name the entity, if any."""
        contexts = []
        for run in self._runs:
            paragraph = self._text[run[0][0] : run[-1][1]]
            inside = [start for start, _ in names if run[0][0] <= start < run[-1][1]]
            naming = [self._text[a:b] for a, b in run if any(a <= start < b for start in inside)]
            contexts.append(Context("", " ".join(naming) or paragraph, paragraph))
        return contexts
