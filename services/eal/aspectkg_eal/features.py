"""The default linker's features: a row for each section of an entity, given a context."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from aspectkg.mining.contexts import Context
from aspectkg.vectors import Vectors
from aspectkg_eal.profiles import GRAM, PHRASE, Matrix, Profile
from aspectkg_eal.text import Analyser, grams, is_year, marked, phrases

VIEWS = ("mention", "sentence", "paragraph")
_SIGNALS = (
    "heading_meaning",
    "passage_meaning",
    "aspect_meaning",
    "heading_words",
    "passage_words",
    "aspect_words",
    "word_likelihood",
    "years",
    "heading_letters",
    "shared_links",
)
_PRIORS = (
    "own_length",
    "length",
    "top_length",
    "top_sections",
    "is_top",
    "is_parent",
    "is_empty",
    "in_first",
    "in_last",
    "position",
    "centrality",
)
FEATURES = (
    *(f"{signal}.{view}" for signal in _SIGNALS for view in VIEWS),
    *(f"prior.{prior}" for prior in _PRIORS),
    "images.sentence",
)
FIT_FEATURES = ("sentence_match", "paragraph_match", "entity_match", "size", "length")

_K1, _B = 1.2, 0.75
_SMOOTHING = 500
_EMPTY = 10


@dataclass(frozen=True)
class Encoded:
    context: Context
    views: Vectors
    """Of the mention (zero if there is none), the sentence and the paragraph."""
    look: Vectors | None
    """The sentence in the images' space, if the entity has images."""


@dataclass(frozen=True)
class Measures:
    features: Matrix
    """`FEATURES` for each section but the lead, less their mean."""
    fit: Matrix
    """`FIT_FEATURES`: how well the context suits the entity at all."""
    rows: Matrix
    """How like the context each heading and passage is."""


class _Words(NamedTuple):
    stems: list[str]
    marked: str


@lru_cache(maxsize=64)
def _read(language: str, text: str) -> _Words:
    """A paragraph is often its own sentence, or is shared by several mentions."""
    return _Words(Analyser(language).stems(text), marked(text))


def measure(profile: Profile, encoded: Encoded) -> Measures:
    views, context = encoded.views, encoded.context
    # What a context shares with the entity's name says nothing about which aspect is meant.
    particular = views - np.outer(views @ profile.vectors[0], profile.vectors[0])
    meaning = particular @ profile.vectors.T

    read = [_read(profile.language, view) for view in context.views]
    word_signals, row_words = _word_signals(profile, [set(view.stems) for view in read])
    fixed = _fixed(profile)
    named = [phrases(view.stems, fixed.link_openings) for view in read]
    analyser = Analyser(profile.language)
    named[2] |= {" ".join(analyser.stems(title)) for title in context.linked}
    signals = [
        meaning[:, profile.headings],
        np.maximum.reduceat(meaning, profile.headings, axis=1),
        particular @ profile.centroids.T,
        *word_signals,
        _heading_letters(profile, [view.marked for view in read]),
        _shared_links(profile, named),
    ]
    features = np.vstack([*signals, fixed.priors, _image_feature(profile, encoded)])[:, 1:].T
    if len(features):
        features = features - features.mean(axis=0)
    rows = (meaning + 0.05 * row_words).sum(axis=0)
    rows[profile.headings] -= 1000  # A heading is the evidence only where there is no text.
    return Measures(features.astype(np.float32), fit_features(profile, encoded), rows)


def fit_features(profile: Profile, encoded: Encoded) -> Matrix:
    """From meaning alone, so that a text in another language than the article's can fit."""
    views = encoded.views
    # Few words match less well than many, as does a short article.
    sizes = np.log([len(profile.texts), 1 + len(encoded.context.paragraph)])
    best = (views[1:] @ profile.vectors.T).max(axis=1)
    return np.array([*best, views[1] @ profile.centre, *sizes], np.float32)


@dataclass(frozen=True)
class _Fixed:
    """What no context changes."""

    priors: Matrix
    lengths: Matrix
    years: Matrix
    heading_grams: Matrix
    """How many each heading has."""
    grams: set[str]
    link_openings: set[str]
    """The first stem of each name that the text links to."""


_known: WeakKeyDictionary[Profile, _Fixed] = WeakKeyDictionary()


def _fixed(profile: Profile) -> _Fixed:
    if profile not in _known:
        count = len(profile.paths)
        numbers = np.arange(count)
        top = np.maximum.accumulate(np.where(profile.depths == 1, numbers, 0))
        own = np.add.reduceat(profile.lengths, profile.headings)
        lengths = profile.beneath(profile.lengths)
        priors = [
            np.log1p(own),
            np.log1p(lengths),
            np.log1p(lengths[top]),
            np.log(profile.ends - numbers)[top],
            profile.depths == 1,
            profile.ends > numbers + 1,
            own - profile.lengths[profile.headings] < _EMPTY,
            top == 1,
            top == top[-1],
            numbers / count,
            profile.centroids @ profile.centre,
        ]
        letters = [grams(profile.texts[row]) for row in profile.headings]
        _known[profile] = _Fixed(
            np.array(priors, np.float32),
            lengths,
            profile.beneath(profile.years),
            np.array([max(len(own), 1) for own in letters], np.float32),
            set().union(*letters),
            {term[1:].partition(" ")[0] for term in profile.terms if term[0] == PHRASE},
        )
    return _known[profile]


def _lookup(profile: Profile, views: Sequence[set[str]]) -> tuple[list[str], Matrix, Matrix]:
    """The views' terms that the profile has, which view has which, and their counts by row."""
    terms = sorted(term for term in set().union(*views) if term in profile.index)
    held = np.array([[term in view for term in terms] for view in views], np.float32)
    return terms, held, profile.counts(terms)


def bm25_weight(counts: Matrix, relative_lengths: Matrix) -> Matrix:
    weights: Matrix = counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * relative_lengths))
    return weights


def _saturated(counts: Matrix, lengths: Matrix) -> Matrix:
    return bm25_weight(counts, lengths / max(float(lengths.mean()), 1))


def _word_signals(profile: Profile, views: list[set[str]]) -> tuple[list[Matrix], Matrix]:
    """Rarity is judged within the entity, where it tells aspects apart and needs no corpus."""
    terms, held, counts = _lookup(profile, views)
    fixed = _fixed(profile)
    rows = len(profile.texts)
    weights = held * np.log((rows + 1) / (np.count_nonzero(counts, axis=1) + 0.5))
    unseen = np.array([len(view) for view in views]) - held.sum(axis=1)
    norms = np.sqrt((weights**2).sum(axis=1) + unseen * np.log(2 * rows + 2) ** 2)[:, None] + 1e-6

    beneath = profile.beneath(counts)
    row_words = weights @ _saturated(counts, profile.lengths) / norms
    expected = (counts.sum(axis=1, keepdims=True) + 0.5) / max(float(profile.lengths.sum()), 1)
    ratios = (beneath / expected + _SMOOTHING) / (fixed.lengths + _SMOOTHING)
    years = held * np.array([is_year(term) for term in terms], np.float32)
    return [
        np.log1p(weights @ (counts[:, profile.headings] > 0)),
        np.maximum.reduceat(row_words, profile.headings, axis=1),
        weights @ _saturated(beneath, fixed.lengths) / norms,
        held @ np.log(ratios) / np.sqrt(np.maximum(held.sum(axis=1, keepdims=True), 1)),
        years @ beneath / (fixed.years + 2),
    ], row_words


def _heading_letters(profile: Profile, views: list[str]) -> Matrix:
    fixed = _fixed(profile)
    found = {view: {GRAM + gram for gram in fixed.grams if gram in view} for view in set(views)}
    _, held, counts = _lookup(profile, [found[view] for view in views])
    covered: Matrix = held @ counts[:, profile.headings] / fixed.heading_grams
    return covered


def _shared_links(profile: Profile, named: list[set[str]]) -> Matrix:
    """Plain text has no links, so a section's link counts when the context has its words."""
    _, held, counts = _lookup(profile, [{PHRASE + phrase for phrase in view} for view in named])
    linking = counts[:, profile.headings]
    shared: Matrix = np.log1p(held @ (linking / linking.sum(axis=1, keepdims=True)))
    return shared


def image_similarity(profile: Profile, encoded: Encoded) -> Matrix:
    """The paper's feature: the mean similarity to a section's top five images, or 0 with none."""
    if encoded.look is None:
        return np.zeros(len(profile.paths), np.float32)
    return profile.looks @ encoded.look


def _image_feature(profile: Profile, encoded: Encoded) -> Matrix:
    """Centred on the illustrated sections, so that having no images neither helps nor harms."""
    similarity = image_similarity(profile, encoded)
    illustrated = profile.looks.any(axis=1) & (profile.depths > 0)
    typical = similarity[illustrated].mean() if illustrated.any() else 0
    return np.where(illustrated, similarity - typical, 0).astype(np.float32)
