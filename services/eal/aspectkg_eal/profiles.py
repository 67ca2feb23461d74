"""All that linking needs to know of a document, worked out once."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property

import numpy as np
import orjson
from numpy.typing import NDArray

from aspectkg.mining.documents import Document
from aspectkg.scoring import Ints
from aspectkg.sentences import chunks
from aspectkg.vectors import Vectors, unit
from aspectkg_eal.text import Analyser, grams, is_year

Matrix = NDArray[np.float32]

# Raise this whenever a stored profile would be made differently.
PROFILE_FORMAT = 1
TOP_IMAGES = 5
_SHORTEST_PASSAGE = 200
_LONGEST_PASSAGE = 600

# Terms other than stems begin with a mark that no word has.
GRAM, PHRASE = "~", "@"


@dataclass(eq=False)
class Profile:
    """A *row* is a heading or a passage. Each section's rows are its heading, then its passages."""

    entity_id: str
    name: str
    aliases: list[str]
    language: str
    paths: list[list[str]]
    ends: Ints
    """Section `i` and its descendants are the sections from `i` up to `ends[i]`."""
    texts: list[str]
    first_rows: Ints
    """Where each section's rows begin, and where the last one's end."""
    vectors: Vectors
    terms: list[str]
    term_starts: Ints
    term_rows: Ints
    term_counts: Matrix
    lengths: Matrix
    years: Matrix
    image_ids: list[str]
    image_vectors: Vectors
    placements: Ints
    """Pairs of an image's index and a section that shows it."""
    looks: Vectors
    """For each section, the mean vector of the five best images beneath it."""

    @cached_property
    def index(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    @cached_property
    def headings(self) -> Ints:
        return self.first_rows[:-1]

    @cached_property
    def depths(self) -> Ints:
        return np.array([len(path) for path in self.paths])

    @cached_property
    def tops(self) -> Ints:
        return np.flatnonzero(self.depths == 1)

    @cached_property
    def centroids(self) -> Vectors:
        return unit(self.beneath(self.vectors.T).T)

    @cached_property
    def centre(self) -> Vectors:
        return unit(self.vectors.mean(axis=0))

    @cached_property
    def usage(self) -> Callable[[str], tuple[int, int]]:
        """How often the text writes a name with its capital in mid-sentence, and in lower case."""
        text = "\n".join(self.texts)

        @cache
        def count(name: str) -> tuple[int, int]:
            spellings = name[0].upper() + name[1:], name.lower()
            found = (re.findall(rf" (?<=[\w,] ){re.escape(s)}s?\b", text) for s in spellings)
            as_name, as_word = map(len, found)
            return as_name, as_word

        return count

    def beneath(self, by_row: Matrix) -> Matrix:
        """Sums the last axis over the rows of each section and its descendants."""
        own = np.add.reduceat(by_row, self.headings, axis=-1)
        running = np.cumsum(own, axis=-1)
        total: Matrix = running[..., self.ends - 1] - running + own
        return total

    def counts(self, terms: Sequence[str]) -> Matrix:
        """How often each of these terms, which the profile has, is in each row."""
        numbers = np.array([self.index[term] for term in terms], dtype=np.int64)
        starts = self.term_starts[numbers]
        sizes = self.term_starts[numbers + 1] - starts
        postings = np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
        counts = np.zeros((len(terms), len(self.texts)), np.float32)
        owners = np.repeat(np.arange(len(terms)), sizes)
        counts[owners, self.term_rows[postings]] = self.term_counts[postings]
        return counts

    def images_beneath(self, section: int) -> Ints:
        """The placements in a section and its descendants."""
        places = self.placements[:, 1]
        return np.compress((section <= places) & (places < self.ends[section]), self.placements, 0)


def rows_of(document: Document) -> list[list[str]]:
    """The entity's name stands as the lead's heading."""
    return [
        [
            section.path[-1] if section.path else document.name,
            *(
                section.text[run[0][0] : run[-1][1]]
                for run in chunks(section.text, _SHORTEST_PASSAGE, _LONGEST_PASSAGE)
            ),
        ]
        for section in document.sections
    ]


def subtree_ends(depths: Sequence[int]) -> Ints:
    """The lead has no descendants."""
    ends = np.full(len(depths), len(depths))
    open_sections: list[int] = []
    for index, depth in enumerate(depths):
        while open_sections and depths[open_sections[-1]] >= depth:
            ends[open_sections.pop()] = index
        open_sections.append(index)
    ends[0] = 1
    return ends


def build_profile(document: Document, rows: list[list[str]], vectors: Vectors) -> Profile:
    """A profile with no images yet. `vectors` has the rows' vectors."""
    analyser = Analyser(document.language)
    texts = [text for section in rows for text in section]
    first_rows = np.cumsum([0, *map(len, rows)])
    counted = [Counter(analyser.stems(text)) for text in texts]
    lengths = np.array([counts.total() for counts in counted], np.float32)
    years = np.array([sum(n for w, n in c.items() if is_year(w)) for c in counted], np.float32)
    for section, row in zip(document.sections, first_rows, strict=False):
        counted[row].update(GRAM + gram for gram in grams(texts[row]))
        # A link to a section is what training and tests are made of, so it is no feature.
        links = [link for link in section.links if not link.fragment]
        names = {name for x in links for name in (x.target, section.text[x.start : x.end])}
        counted[row].update({PHRASE + " ".join(analyser.stems(name)) for name in names})

    index: dict[str, int] = {}
    numbers = np.array([index.setdefault(t, len(index)) for c in counted for t in c], np.int64)
    order = np.argsort(numbers, kind="stable")
    return Profile(
        entity_id=document.entity_id,
        name=document.name,
        aliases=list(document.aliases),
        language=document.language,
        paths=[section.path for section in document.sections],
        ends=subtree_ends([len(section.path) for section in document.sections]),
        texts=texts,
        first_rows=first_rows,
        vectors=vectors,
        terms=list(index),
        term_starts=np.concatenate([[0], np.cumsum(np.bincount(numbers))]),
        term_rows=np.repeat(np.arange(len(texts)), [len(c) for c in counted])[order],
        term_counts=np.array([n for c in counted for n in c.values()], np.float32)[order],
        lengths=lengths,
        years=years,
        image_ids=[],
        image_vectors=np.zeros((0, 0), np.float32),
        placements=np.zeros((0, 2), np.int64),
        looks=np.zeros((len(rows), 0), np.float32),
    )


def to_bytes(profiles: Iterable[Profile]) -> bytes:
    arrays = {}
    for number, profile in enumerate(profiles):
        values = {field.name: getattr(profile, field.name) for field in fields(Profile)}
        plain = {name: v for name, v in values.items() if not isinstance(v, np.ndarray)}
        arrays[f"{number}/plain"] = np.frombuffer(orjson.dumps(plain), np.uint8)
        arrays |= {f"{number}/{name}": v for name, v in values.items() if name not in plain}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def from_bytes(data: bytes) -> list[Profile]:
    grouped: dict[str, dict[str, NDArray[np.generic]]] = {}
    with np.load(io.BytesIO(data)) as arrays:
        for key, array in arrays.items():
            number, name = key.split("/")
            grouped.setdefault(number, {})[name] = array
    return [
        Profile(**(orjson.loads(arrays.pop("plain").tobytes()) | arrays))
        for arrays in grouped.values()
    ]
