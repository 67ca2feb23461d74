"""Finding entities' names in a text, and telling a name from an ordinary word."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aspectkg.domain import Name
from aspectkg.sentences import Span
from aspectkg_eal.profiles import Profile
from aspectkg_eal.text import LETTER

_TOKEN = re.compile(rf"{LETTER}+|\n\s*\n|\S")
_QUALIFIER = re.compile(r" \([^()]+\)$")
_SAME_MARKS = str.maketrans("’‘–—‑", "''---", "".join(map(chr, range(0x300, 0x370))))
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:\n|])[\s\"“‘(•*-]*$")
_CAPITALISED_AFTER = re.compile(r" [A-Z][a-z]")
_CAPITALISED_BEFORE = re.compile(r"[\w,] [A-Z][a-z]+ $")
_LONGEST_ACRONYM = 5


@dataclass(frozen=True)
class Entry:
    entity_id: str
    name: str
    is_title: bool
    is_qualified: bool
    """The title is `name (qualifier)`, so the bare name mostly means something else."""


@dataclass(frozen=True)
class Match:
    span: Span
    entry: Entry


def _key(token: str) -> str:
    """Names are often typed without their accents."""
    if token.isascii():
        return token.lower()
    return unicodedata.normalize("NFD", token.casefold()).translate(_SAME_MARKS)


class NameIndex:
    def __init__(self, names: Iterable[Name]) -> None:
        self._entries: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        self._prefixes: set[str] = set()
        # An entity has one entry a spelling. Its title comes first, since that has the qualifier.
        for name in sorted(names, key=lambda name: not name.is_title):
            bare = _QUALIFIER.sub("", name.name)
            tokens = [_key(token) for token in _TOKEN.findall(bare)]
            if len(bare) < 2 and bare.isascii():
                continue
            entry = Entry(name.entity_id, bare, name.is_title, bare != name.name)
            key = " ".join(tokens)
            for spelling in (key, f"{key}s") if bare[-1].islower() else (key,):
                self._entries[spelling].setdefault(name.entity_id, entry)
            self._prefixes.update(" ".join(tokens[:count]) for count in range(1, len(tokens)))

    def find(self, text: str) -> Iterator[Match]:
        """Every occurrence of every name, overlapping ones included."""
        tokens = list(_TOKEN.finditer(text))
        keys = [_key(token[0]) for token in tokens]
        for first, key in enumerate(keys):
            if key not in self._entries and key not in self._prefixes:
                continue
            for last in range(first, len(keys)):
                key = key if last == first else f"{key} {keys[last]}"
                span = tokens[first].start(), tokens[last].end()
                for entry in self._entries.get(key, {}).values():
                    # "US" is not "us", and "WHO" is not "who".
                    is_acronym = entry.name.isupper() and len(entry.name) <= _LONGEST_ACRONYM
                    if not is_acronym or text[span[0] : span[1]].isupper():
                        yield Match(span, entry)
                if key not in self._prefixes:
                    break


def written_as_name(text: str, match: Match, profile: Profile) -> bool:
    """Whether its capitals alone show that the words are this entity's proper name."""
    start, end = match.span
    written, name = text[start:end], match.entry.name
    if match.entry.is_qualified or written.lower() == written != written.upper():
        return False
    before = text[max(0, start - 40) : start]
    if _CAPITALISED_AFTER.match(text, end) or _CAPITALISED_BEFORE.search(before):
        return False  # It may be part of a longer name.
    if name[1:] != name[1:].lower():
        return written[1:] != written[1:].lower()
    as_name, as_word = profile.usage(name)
    if as_name or as_word:
        return as_name > as_word
    return not _OPENS_SENTENCE.search(before)
