"""Cutting text into chunks and words, in any language."""

import re
from collections.abc import Container

import Stemmer

# Scripts that put no space between words, or that join particles to them.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out combining marks, which Indic and Arabic words are full of.
LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"

_WORD = re.compile(rf"({LETTER}+)|([{UNSPACED}]+)")
_GRAM = 4
_LONGEST_PHRASE = 5


def words(text: str) -> list[str]:
    """In lower case. Pairs of characters stand for words in the unspaced scripts."""
    found: list[str] = []
    for word, run in _WORD.findall(text.casefold()):
        if word:
            found.append(word)
        else:
            found += [run[index : index + 2] for index in range(max(1, len(run) - 1))]
    return found


class Analyser:
    """A language's stems. Not for sharing between threads."""

    def __init__(self, language: str) -> None:
        try:
            self._stemmer = Stemmer.Stemmer({"simple": "en"}.get(language, language[:2]))
        except (KeyError, UnicodeEncodeError):
            self._stemmer = None

    def stems(self, text: str) -> list[str]:
        return list(self._stemmer.stemWords(words(text))) if self._stemmer else words(text)


def marked(text: str) -> str:
    """`<each><word>`, which holds a gram if and only if the text has it."""
    return "".join(f"<{word}>" for word in words(text))


def grams(text: str) -> set[str]:
    """Runs of letters, by which "counteroffensive" still meets "counter-offensive"."""
    each = (f"<{word}>" for word in words(text))
    return {w[i : i + _GRAM] for w in each for i in range(max(1, len(w) - _GRAM + 1))}


def phrases(stems: list[str], openings: Container[str]) -> set[str]:
    """Those that begin with one of `openings`."""
    starts = (start for start, stem in enumerate(stems) if stem in openings)
    return {" ".join(stems[i : i + n]) for i in starts for n in range(1, _LONGEST_PHRASE + 1)}


def is_year(word: str) -> bool:
    return len(word) == 4 and word.isdecimal() and "1000" <= word < "2100"
