"""Reads the nouns of WordNet's database files, whose format `wndb(5)` describes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aspectkg.errors import InvalidInputError

RELATIONS = {
    "@": "hypernym",
    "@i": "instance of",
    "#m": "member of",
    "#p": "part of",
    "#s": "substance of",
    "%m": "has member",
    "%p": "has part",
    "%s": "has substance",
    ";c": "topic",
}


@dataclass(frozen=True)
class Synset:
    id: str
    """As ImageNet writes it: `n` and the offset."""
    category: int
    """The lexicographer's file, as numbered in `lexnames(5)`."""
    lemmas: list[str]
    links: list[tuple[str, str]]
    """Each of `RELATIONS` to another noun, with that noun's id."""
    gloss: str

    def targets(self, relation: str) -> list[str]:
        return [target for name, target in self.links if name == relation]


def read_nouns(folder: Path) -> dict[str, Synset]:
    return {synset.id: synset for synset in map(_synset, _entries(folder / "data.noun"))}


def read_senses(folder: Path) -> dict[str, list[str]]:
    """The synsets of each noun, in lower case, with the commonest sense first."""
    entries = (line.split() for line in _entries(folder / "index.noun"))
    return {
        lemma.replace("_", " "): [f"n{offset}" for offset in rest[-int(count) :]]
        for lemma, _, count, *rest in entries
    }


def _entries(file: Path) -> Iterator[str]:
    if not file.is_file():
        raise InvalidInputError(f"{file.parent} is not WordNet's folder: it has no {file.name}.")
    with file.open(encoding="utf-8") as lines:
        yield from (line for line in lines if not line.startswith(" "))  # The licence is indented.


def _synset(line: str) -> Synset:
    head, _, gloss = line.partition("|")
    offset, category, _, count, *rest = head.split()
    end = 2 * int(count, 16)
    pointers = rest[end + 1 :]
    links = [
        (RELATIONS[symbol], f"n{target}")
        for symbol, target, part in zip(pointers[::4], pointers[1::4], pointers[2::4], strict=True)
        if part == "n" and symbol in RELATIONS
    ]
    lemmas = [word.replace("_", " ") for word in rest[:end:2]]
    return Synset(f"n{offset}", int(category), lemmas, links, gloss.strip())
