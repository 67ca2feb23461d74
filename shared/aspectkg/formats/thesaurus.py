"""A SKOS thesaurus: its concepts, their labels in every language, and the links between them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, cast

from aspectkg.errors import InvalidInputError, needs_extra
from aspectkg.formats.rdf_files import read_quads
from aspectkg.names import fold

LabelKind = Literal["preferred", "alternative", "hidden"]

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_LABELS: dict[str, LabelKind] = {
    "prefLabel": "preferred",
    "altLabel": "alternative",
    "hiddenLabel": "hidden",
}
_KINDS = list(_LABELS.values())
# Many files state a link from one end only.
_LINKS = {
    "broader": ("broader", "narrower"),
    "narrower": ("narrower", "broader"),
    "related": ("related", "related"),
    "member": ("members", "groups"),
}
_QUALIFIER = re.compile(r"\s*\([^()]*\)$")


def match_key(text: str) -> str:
    """The form in which values match: regardless of case, accents, hyphens and spacing."""
    letters = unicodedata.normalize("NFKD", text.replace("-", " "))
    # Only the accents of Latin, Greek and Cyrillic: other scripts' marks make another word.
    return fold(re.sub("[\u0300-\u036f]", "", letters))


class Label(NamedTuple):
    text: str
    language: str
    """In lower case and without a region. Empty if the file gives none."""
    kind: LabelKind

    @property
    def bare(self) -> str:
        """`Satin` for `Satin (fabric)`."""
        return _QUALIFIER.sub("", self.text) or self.text


class Definition(NamedTuple):
    text: str
    language: str


@dataclass(slots=True)
class Concept:
    """A concept or a `skos:Collection`. Links are sorted URIs."""

    uri: str
    labels: list[Label] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    broader: list[str] = field(default_factory=list)
    narrower: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    """The collections of which it is a member."""
    is_collection: bool = False

    def name(self, language: str = "en") -> str:
        """Its best label in that language, or else in English, or else in any."""
        code = _language(language)
        shown = (label for label in self.labels if label.kind != "hidden")
        best = min(shown, key=lambda x: (x.language != code, x.language != "en"), default=None)
        return best.text if best else self.uri


class Thesaurus:
    def __init__(self, concepts: Iterable[Concept]) -> None:
        self.concepts = {concept.uri: concept for concept in concepts}
        self._labelled: defaultdict[str, list[tuple[Concept, Label]]] = defaultdict(list)
        for concept in self.concepts.values():
            for label in concept.labels:
                for key in {match_key(label.text), match_key(label.bare)}:
                    self._labelled[key].append((concept, label))

    def find(self, value: str, language: str = "") -> list[Concept]:
        """Everything with this URI, or this label in any language, the best match first."""
        return list({concept.uri: concept for _, concept in self._ranked(value, language)}.values())

    def match(self, value: str, language: str = "") -> Concept | None:
        """The best match. None if there is none, or if two are equally good."""
        ranked = self._ranked(value, language)
        best = {concept.uri: concept for rank, concept in ranked if rank == ranked[0][0]}
        return best.popitem()[1] if len(best) == 1 else None

    def _ranked(self, value: str, language: str) -> list[tuple[tuple[int, ...], Concept]]:
        if named := self.concepts.get(value.strip()):
            return [((), named)]
        key, code = match_key(value), _language(language)

        def rank(concept: Concept, label: Label) -> tuple[int, ...]:
            return (
                concept.is_collection,
                bool(code) and label.language not in (code, ""),
                _KINDS.index(label.kind),
                match_key(label.text) != key,
                fold(label.bare) != fold(value),
            )

        found = [(rank(concept, label), concept) for concept, label in self._labelled.get(key, ())]
        return sorted(found, key=lambda it: it[0])

    def roll_up(self, uri: str, targets: Collection[str]) -> Concept | None:
        """The nearest of `targets` among the concept and all that is broader or holds it."""
        queue, seen = [uri], {uri}
        for reached in queue if targets else ():
            concept = self.concepts[reached]
            if reached in targets:
                return concept
            above = [other for other in concept.broader + concept.groups if other not in seen]
            queue += above
            seen.update(above)
        return None


def read_thesaurus(path: Path) -> Thesaurus:
    """Reads Turtle, RDF/XML, N-Triples or JSON-LD, and makes no request."""
    concepts: dict[str, Concept] = {}
    schemes = set()

    def at(uri: str) -> Concept:
        return concepts.get(uri) or concepts.setdefault(uri, Concept(uri))

    for subject, term, value, language in _statements(path):
        if (term, value) == ("a", "ConceptScheme"):
            schemes.add(subject)
        elif term == "a":
            at(subject).is_collection |= value.endswith("Collection")
        elif language is None:
            if term in _LINKS and value != subject:
                getattr(at(subject), _LINKS[term][0]).append(value)
                getattr(at(value), _LINKS[term][1]).append(subject)
        elif term in _LABELS:
            at(subject).labels.append(Label(value, language, _LABELS[term]))
        elif term == "definition":
            at(subject).definitions.append(Definition(value, language))
    for concept in concepts.values():
        concept.labels.sort(key=lambda label: (_KINDS.index(label.kind), label))
        concept.definitions.sort()
        for link in {name for pair in _LINKS.values() for name in pair}:
            setattr(concept, link, sorted(set(getattr(concept, link))))
    for uri in schemes & concepts.keys():
        concepts[uri].labels.clear()  # A scheme's title is no value.
    if not any(concept.labels for concept in concepts.values()):
        raise InvalidInputError(f"{path.name} has no concept with a SKOS label.")
    return Thesaurus(concepts[uri] for uri in sorted(concepts))


def _language(tag: str) -> str:
    return tag.lower().partition("-")[0]


def _statements(path: Path) -> Iterator[tuple[str, str, str, str | None]]:
    """Subject, SKOS term, value, and the language if the value is text."""
    with needs_extra():
        import pyoxigraph as rdf

    for quad in read_quads(path):
        subject, target = cast(rdf.NamedNode, quad.subject).value, quad.object
        term = quad.predicate.value.removeprefix(_SKOS)
        if isinstance(target, rdf.NamedNode) and term == _TYPE:
            if target.value.startswith(_SKOS):
                yield subject, "a", target.value.removeprefix(_SKOS), None
        elif term in _LINKS and isinstance(target, rdf.NamedNode | rdf.BlankNode):
            yield subject, term, target.value, None
        elif isinstance(target, rdf.Literal) and target.value.strip():
            text = " ".join(target.value.replace("\0", " ").split())
            yield subject, term, text, _language(target.language or "")
