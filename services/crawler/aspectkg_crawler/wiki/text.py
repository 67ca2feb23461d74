"""Turns collected pieces of text into clean lines, keeping track of where the links are.

Structure travels inside the text as lone surrogates, which no decoded page can hold.
"""

import re

LINE = "\ud800"
CELL = "\ud801"
LINK_START = "\ud802"
LINK_END = "\ud803"
ITEM = "\ud804"
"""This line is a list item."""
OUTSIDE = "\ud805"
"""This line cites a work or links to another site."""

_MARKS = re.compile("([\ud800-\ud805][\ud800-\ud805 ]*)")
# A pretty-printer puts every tag on its own line, which parts words from their punctuation.
_INDENTATION = re.compile(f" (?:{LINK_END} )?(?:[,.;:)]|'s)(?![\\w.])|\\( (?:{LINK_START} )?")
_INVISIBLE = ("\u00ad", "\u200b", "\u2060", "\ufeff")


def assemble(parts: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """The text, and a span for each link in order. A link with no text has no extent."""
    raw = "".join(parts)
    for character in _INVISIBLE:
        raw = raw.replace(character, "")
    is_indented = "\n    " in raw
    # Brackets are left empty where they held only a footnote or an audio button.
    raw = " ".join(raw.split()).replace(" ()", "").replace(" ( )", "")
    if is_indented:
        raw = _INDENTATION.sub(lambda found: found[0].replace(" ", ""), raw)
    first, *pieces = _MARKS.split(raw)
    previous, output = first, [first.rstrip()]
    length = len(output[0])
    spans: list[tuple[int, int]] = []
    start = 0
    for marks, piece in zip(pieces[::2], pieces[1::2], strict=True):
        if not length or not piece:
            gap = ""
        elif LINE in marks:
            gap = "\n"
        elif CELL in marks:
            gap = " | "
        else:
            gap = " " if " " in marks or previous[-1] == " " else ""
        for mark in marks:
            if mark == LINK_START:
                start = length + len(gap)
            elif mark == LINK_END:
                spans.append((start, length))
        output.append(gap + piece.rstrip())
        length += len(output[-1])
        previous = piece
    return "".join(output), spans
