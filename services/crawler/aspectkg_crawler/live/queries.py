"""The image searches for each aspect: its sentences that name the entity."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from aspectkg.articles import Article, Section
from aspectkg.sentences import Span, sentences

_LONGEST_SENTENCE = 300
_LONGEST_KEYWORD = 30
_LONGEST_UNSPACED_KEYWORD = 6
_KEYWORDS = 2
_COMMON_SHARE = 0.15
_FEWEST_SENTENCES = 20
_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]$")
_INNER_MARKS = "'’."
_FILLER = re.compile(
    "about|above|according|across|after|again|against|all|along|also|although|among|and|another|any"
    "|are|around|became|because|become|been|before|began|being|between|both|but|called|can"
    "|considered|could|despite|did|does|due|during|each|early|first|following|for|from|had|has|have"
    "|her|him|his|however|includ\\w+|into|its|known|large\\w*|late|later|made|many|may|more|most|much"
    "|not|number|off|often|one|only|other|over|said|same|second|several|she|since|some|such|than|that"
    "|the|their|them|then|there|these|they|this|those|three|through\\w*|two|under|until|used?|very"
    "|was|well|were|what|when|where|which|while|who|will|with|within|without|would|years?"
    "|january|february|march|april|june|july|august|september|october|november|december"
)


@dataclass(frozen=True)
class Query:
    sentence: str
    keywords: str
    fallback: str
    """The entity and the aspect, for when the keywords find nothing."""


def words(text: str) -> list[str]:
    """Runs of letters, digits and their marks, and so nothing that is a search operator's sign."""
    kept = (c if unicodedata.category(c)[0] in "LNM" or c in _INNER_MARKS else " " for c in text)
    return list(filter(None, (word.strip(_INNER_MARKS) for word in "".join(kept).split())))


def _is_unspaced(word: str) -> bool:
    return unicodedata.name(word[0], "").startswith(("CJK", "HIRAGANA", "KATAKANA", "THAI"))


def _mention(name: str) -> re.Pattern[str]:
    """An ending may follow a name, as in "Berlins"."""
    start = "" if _is_unspaced(name) else r"(?<!\w)"
    end = r"(?![a-z]{2})" if name.isascii() else ""
    return re.compile(start + re.escape(name) + end, 0 if name.isupper() else re.IGNORECASE)


class QueryWriter:
    """Reads only the title and the text, so the same revision always gives the same queries."""

    def __init__(self, article: Article) -> None:
        self._name = _QUALIFIER.sub("", article.title) or article.title
        self._name_words = [word.casefold() for word in words(self._name)]
        self._frequency: Counter[str] = Counter()
        count = 0
        for section in article.sections:
            for start, end in sentences(section.text, _LONGEST_SENTENCE):
                self._frequency.update(set(words(section.text[start:end].casefold())))
                count += 1
        self._common = _COMMON_SHARE * max(count, _FEWEST_SENTENCES)
        text = "\n".join(section.text for section in article.sections)
        self._mentions = [_mention(name) for name in [self._name, *self._short_name(text)]]

    def _short_name(self, text: str) -> list[str]:
        """A word of the name that the text uses more than the whole, as it does a surname."""
        rest, whole = _mention(self._name).subn(" ", text)
        counts = Counter(word.removesuffix("'s") for word in words(rest))
        parts = [
            word
            for word in words(self._name)
            if word.istitle() and len(word) > 2 and not _FILLER.fullmatch(word.casefold())
        ]
        best = max(parts, key=counts.__getitem__, default="")
        return [best] if counts[best] > whole else []

    def queries(self, section: Section, most: int) -> list[Query]:
        if not section.path:
            return []
        plain = f"{self._name} {section.path[-1]}"
        fallback = " ".join(words(plain))
        spans = sentences(section.text, _LONGEST_SENTENCE)
        found: dict[str, Query] = {}
        for mention in self._mentions:
            for start, end in spans:
                sentence = " ".join(section.text[start:end].split())
                if len(found) < most and mention.search(sentence):
                    telling = self._telling(section, (start, end))
                    keywords = " ".join([*words(self._name), *telling]) if telling else fallback
                    found.setdefault(keywords, Query(sentence, keywords, fallback))
        return list(found.values()) or [Query(plain, fallback, fallback)]

    def _telling(self, section: Section, span: Span) -> list[str]:
        """What editors linked comes first, then the heading's words, names and long words."""
        start, end = span
        links = [link for link in section.links if start <= link.start < end]
        linked = [word for link in links for word in words(section.text[link.start : link.end])]
        heading = words(section.path[-1].casefold())
        in_order = words(section.text[start:end])
        candidates: dict[str, str] = {}
        for word in filter(self._may_tell, [*linked, *in_order]):
            stem = word.removesuffix("'s")
            candidates.setdefault(stem.casefold(), stem)

        def merit(word: str) -> tuple[bool, bool, bool, int]:
            is_name = word.istitle() and [word] != in_order[:1]
            length = 0 if word in linked else len(word)
            return word in linked, word.casefold() in heading, is_name, length

        best = sorted(candidates.values(), key=merit, reverse=True)[:_KEYWORDS]
        return sorted(best, key=section.text[start:end].find)

    def _may_tell(self, word: str) -> bool:
        folded = word.casefold()
        unspaced = _is_unspaced(word)
        shortest, longest = (2, _LONGEST_UNSPACED_KEYWORD) if unspaced else (3, _LONGEST_KEYWORD)
        return (
            shortest <= len(word) <= longest
            and word[0].isalpha()
            and not _FILLER.fullmatch(folded)
            and self._frequency[folded] <= self._common
            and not any(
                part in folded if unspaced or len(part) > 3 else part == folded
                for part in self._name_words
            )
        )
