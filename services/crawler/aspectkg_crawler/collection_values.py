"""Matches a curator's values to a thesaurus, and rolls them up."""

from collections import Counter
from collections.abc import Iterable, Iterator

from aspectkg.articles import Harvest, StatedValue
from aspectkg.errors import InvalidInputError
from aspectkg.formats.thesaurus import Thesaurus, match_key
from aspectkg.mappings import FieldMapping
from aspectkg_crawler.problems import LeftOutError, left_out


class Matcher:
    def __init__(self, mapping: FieldMapping, thesaurus: Thesaurus) -> None:
        self._thesaurus = thesaurus
        self._language = mapping.language
        self._targets = {
            property: self._concepts(names) for property, names in mapping.roll_up.items()
        }
        self._matched: dict[tuple[str, str], tuple[str, str]] = {}
        self._uses: Counter[tuple[str, str]] = Counter()

    def values(self, property: str, stated: Iterable[str]) -> list[StatedValue]:
        """Values that come to the same thing are one."""
        found: dict[str, StatedValue] = {}
        for text in stated:
            if (property, text) not in self._matched:
                self._matched[property, text] = self._match(property, text)
            self._uses[property, text] += 1
            value, uri = self._matched[property, text]
            if same := found.get(key := match_key(value)):
                same.stated += f"; {text}"
            else:
                found[key] = StatedValue(property=property, value=value, uri=uri, stated=text)
        return list(found.values())

    def problems(self) -> Iterator[Harvest]:
        """Says nothing of a property that the thesaurus is not about, such as a year."""
        covered = {property for (property, _), (_, uri) in self._matched.items() if uri}
        for (property, text), uses in self._uses.most_common():
            if property in covered and not self._matched[property, text][1]:
                names = [concept.uri for concept in self._thesaurus.find(text)][:5]
                cause = (
                    f"It could be {' or '.join(names)}" if names else "No concept has this label"
                )
                message = f"{cause}, so it is kept without a URI. Records: {uses:,}."
                item = f"{property}: {text[:200]}"
                yield left_out("article", item, LeftOutError("unsupported", message))

    def _concepts(self, names: list[str]) -> dict[str, str]:
        """The name to show for each URI."""
        targets: dict[str, str] = {}
        for name in names:
            if not (found := self._thesaurus.find(name, self._language)):
                raise InvalidInputError(f"It has no concept {name!r} to roll values up to.")
            targets |= {c.uri: c.name(self._language) if c.uri == name else name for c in found}
        return targets

    def _match(self, property: str, text: str) -> tuple[str, str]:
        concept = self._thesaurus.match(text, self._language)
        if concept is None:
            return text, ""
        targets = self._targets.get(property, {})
        if broader := self._thesaurus.roll_up(concept.uri, targets):
            return targets[broader.uri], broader.uri
        return concept.name(self._language), concept.uri
