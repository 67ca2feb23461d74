"""Words and phrases in the form in which they match."""

import re
import unicodedata
from collections.abc import Container, Iterator
from typing import NamedTuple

import Stemmer

from aspectkg.formats.thesaurus import match_key

LONGEST_PHRASE = 5
_SHORT_STEM = 4
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u064b-\u065f\u0900-\u0963])+")
_TAG = re.compile(r"</?[a-zA-Z]{1,10} ?/?>")
# By language, since `no` is Portuguese for "in the". Each ends where the denied words begin.
_DENIALS = {
    "ca": r"(?:no|ni|sense)(?: és)?(?: de| en)?",
    "de": r"(?:nicht|ohne|weder|keine?[mnrs]?)(?: aus)?",
    "en": r"(?:no|not|non|neither|nor|without)(?: made)?(?: of| in| from)?(?: an?| any)?",
    "es": r"(?:no|ni|sin)(?: es)?(?: de| en)?",
    "fr": r"(?:non|pas|ni|sans)(?: de| en)?",
    "it": r"(?:non|né|senza)(?: è)?(?: di| in)?",
    "nl": r"(?:niet|geen|zonder)(?: van)?",
    "pt": r"(?:não|nem|sem)(?: é)?(?: de| em)?",
}


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _TAG.sub(" ", text)).split())


class Phrase(NamedTuple):
    key: str
    words: str
    """As the text has them."""
    position: int
    denied: bool
    """As `gold` is in "not gold"."""


class Analyser:
    """Not for sharing between threads."""

    def __init__(self, language: str) -> None:
        try:
            self._stemmer = Stemmer.Stemmer(language)
        except KeyError:
            self._stemmer = None
        self._stems: dict[str, str] = {}
        self._denial = re.compile(rf"\b{_DENIALS.get(language, '(?!)')}[ -]", re.IGNORECASE)

    def stem(self, word: str) -> str:
        if word not in self._stems:
            lower = word.casefold()
            stem = self._stemmer.stemWord(lower) if self._stemmer else lower
            if len(stem) <= min(_SHORT_STEM, len(lower) - 3):  # Unrelated words would share it.
                stem = lower.removesuffix("s").rstrip("aeo") or lower
            self._stems[word] = match_key(stem)
        return self._stems[word]

    def key(self, term: str) -> str:
        return " ".join(map(self.stem, _WORD.findall(tidy(term))))

    def phrases(self, text: str, known: Container[str]) -> Iterator[Phrase]:
        """From left to right, the longest known phrase, or else the single word."""
        words = list(_WORD.finditer(text))
        stems = [self.stem(word[0]) for word in words]
        denied = {denial.end() for denial in self._denial.finditer(text)}
        start = 0
        while start < len(words):
            ends = range(min(len(words), start + LONGEST_PHRASE), start + 1, -1)
            end = next((end for end in ends if " ".join(stems[start:end]) in known), start + 1)
            span = text[words[start].start() : words[end - 1].end()]
            is_denied = words[start].start() in denied
            yield Phrase(" ".join(stems[start:end]), span, start, is_denied)
            start = end
