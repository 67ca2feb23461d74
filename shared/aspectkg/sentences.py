"""Cutting text into sentences, in any language."""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

_SENTENCE_END = re.compile(r"(?:[.!?।][\"”’)\]]*(?=\s)|[。！？]|(?=\n))\s*+")
_ABBREVIATION = re.compile(r"(?:^|[\s.(])(?:[A-Z]|Mrs?|Ms|Dr|St|Mt|Gen|Lt|Col|No|vs?|ca?|Jr|Sr)$")


def sentences(text: str, longest: int) -> list[Span]:
    """A line break ends a sentence too, unless the text goes on in lower case, as if wrapped."""
    cuts = [0]
    for end in _SENTENCE_END.finditer(text):
        goes_on = text[end.end() : end.end() + 1].islower() and end[0].count("\n") < 2
        abbreviated = end[0].rstrip(" ") == "." and _ABBREVIATION.search(
            text[max(0, end.start() - 5) : end.start()]
        )
        if not goes_on and not abbreviated:
            cuts.append(end.end())
    return [
        piece for span in pairwise([*cuts, len(text)]) for piece in _pieces(text, span, longest)
    ]


def chunks(text: str, shortest: int, longest: int) -> list[list[Span]]:
    """Runs of sentences. A run ends with its paragraph, unless it is still very short."""
    runs: list[list[Span]] = []
    for start, end in sentences(text, longest):
        if runs:
            first, last = runs[-1][0][0], runs[-1][-1][1]
            paragraph_ends = "\n" in text[last:start] and last - first >= shortest
            if end - first <= longest and not paragraph_ends:
                runs[-1].append((start, end))
                continue
        runs.append([(start, end)])
    return runs


def _pieces(text: str, span: Span, longest: int) -> Iterator[Span]:
    start, end = span
    while start < end:
        cut = end
        if end - start > longest:
            cut = text.rfind(" ", start + longest // 2, start + longest) + 1 or start + longest
        piece = text[start:cut]
        if piece.strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start = cut
