"""The extract of WordNet that ships with the package. `python -m scripts.lexicon` makes it."""

import gzip
from functools import cache
from pathlib import Path

from pydantic import BaseModel

FILE = Path(__file__).with_name("lexicon.json.gz")


class Lexicon(BaseModel):
    words: dict[str, list[str]]
    """The vocabulary, with the synsets that each word may mean."""
    imagenet: list[str]
    """The classes, in the order of a classifier's outputs."""
    names: dict[str, str]
    links: dict[str, list[tuple[str, str]]]
    """Each synset's relations and their targets."""

    def lineage(self, synset: str) -> set[str]:
        """The synset and all that it is a kind of."""
        parents = (target for relation, target in self.links[synset] if relation == "hypernym")
        return {synset}.union(*map(self.lineage, parents))


@cache
def lexicon() -> Lexicon:
    return Lexicon.model_validate_json(gzip.decompress(FILE.read_bytes()))
