"""Reading "two people and a horse" as what an image must contain."""

import re
from collections.abc import Iterable

from aspectkg.categories import coco_categories
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.names import fold, nearest
from aspectkg.objects import Need

MOST_CATEGORIES = 20
_NUMERALS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: number for number, word in enumerate(_NUMERALS.split())} | {
    **dict.fromkeys(("a", "an", "the", "some", "any", "a pair of", "a single"), 1),
    **dict.fromkeys(("a couple of", "several"), 2),
}
_AMOUNT = re.compile(
    r"(?:(?P<none>no|without(?: an?| any)?) |"
    r"(?:(?P<bound>exactly|only|just|at least|at most|more than|fewer than|less than) )?"
    rf"(?P<number>[0-9]{{1,6}}|{'|'.join(sorted(_NUMBERS, key=len, reverse=True))})"
    r"(?:\+| or more)? )"
)
_BETWEEN = re.compile(r" ?(?:[,;&.]|\b(?:and|with|but|plus)\b) ?| (?=without )")


def _plurals(name: str) -> list[str]:
    return [f"{name}s", f"{name}es", re.sub("y$", "ies", name)]


class Vocabulary:
    """The graph's own categories, and COCO's with their other names and ids."""

    def __init__(self, stored: Iterable[str]) -> None:
        own = {name: name for name in stored}
        self._names = {
            fold(word): known.name
            for known in coco_categories().values()
            for word in (known.name, *known.also, known.wordnet, known.wikidata)
            if word
        } | own
        self._words = {p: name for word, name in self._names.items() for p in _plurals(word)}
        self._words |= {p: name for name in own for p in _plurals(name)} | self._names

    def category(self, words: str) -> str:
        if name := self._words.get(fold(words)):
            return name
        close = nearest(words, self._names)
        hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise InvalidInputError(
            f"{words!r} is no category of object. {hint or '`aspectkg objects` lists them.'}", close
        )

    def needs(self, text: str) -> list[Need]:
        """A number is a minimum. "A man and a woman" are two of one category."""
        needs: dict[str, Need] = {}
        folded = fold(text)
        parts = [folded] if folded in self._words else _BETWEEN.split(folded)
        for part in filter(None, map(str.strip, parts)):
            amount = None if part in self._words else _AMOUNT.match(part)
            category = self.category(part[amount.end() :] if amount else part)
            least, most = _range(amount) if amount else (1, None)
            if earlier := needs.get(category):
                if most is not None or earlier.most is not None:
                    raise InvalidInputError(f"The objects limit {category!r} in two ways.")
                least += earlier.least
            needs[category] = Need(category=category, least=least, most=most)
        if not needs:
            raise InvalidInputError("The objects name no category.")
        if len(needs) > MOST_CATEGORIES:
            raise TooLargeError(f"The objects name at most {MOST_CATEGORIES} categories.")
        return list(needs.values())


def _range(amount: re.Match[str]) -> tuple[int, int | None]:
    word = amount["number"] or "0"
    number = _NUMBERS[word] if word in _NUMBERS else int(word)
    match amount["bound"]:
        case "exactly" | "only" | "just":
            return number, number
        case "at most":
            return 0, number
        case "fewer than" | "less than":
            return 0, number - 1
        case "more than":
            return number + 1, None
        case None if not number:
            return 0, 0
    return number, None
