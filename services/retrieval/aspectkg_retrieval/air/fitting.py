"""The default scorer, which needs no training."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from aspectkg.scoring import Floats
from aspectkg.vectors import Vectors
from aspectkg_retrieval.air.descriptions import Description, Key, Outline

CLIP_SCALE = 100
"""CLIP's own temperature turns its cosines into log-odds."""
_POOLING = 50
_LENGTH_PRIOR = 0.3
_CENTRE_DOUBT = 2
_CAPTION_WEIGHT = 15
_STEM = re.compile(r"(\w{3,6})\w*")


def log_sum_exp(values: Floats) -> Floats:
    summed: Floats = np.logaddexp.reduce(values, axis=-1)
    return summed


def log_shares(logits: Floats) -> Floats:
    return logits - log_sum_exp(logits)[..., None]


def match(cosines: Vectors, sharpness: float = CLIP_SCALE) -> Floats:
    """A soft maximum over texts, in which more texts alone give no more."""
    pooled = log_sum_exp(sharpness * cosines.astype(np.float64)) - np.log(cosines.shape[-1])
    return np.asarray(CLIP_SCALE * pooled / sharpness)


def aspect_logits(
    description: Description, keys: Sequence[Key], images: Vectors, gallery: Vectors
) -> Floats:
    """For each image and section. `gallery` holds the entity's images, and may be empty.

    Some sentences are like all of an entity's pictures, so the gallery's mean is taken off.
    """
    centre = gallery.sum(axis=0) / (len(gallery) + _CENTRE_DOUBT) if len(gallery) else 0
    cosines = (images - centre) @ description.vectors.T
    matches = [match(cosines[:, description.rows(key)], _POOLING) for key in keys]
    lengths = [100 + len(description.outline.beneath.get(key, "")) for key in keys]
    return np.column_stack(matches) + _LENGTH_PRIOR * np.log(lengths)


def caption_logits(outline: Outline, keys: Sequence[Key], captions: Sequence[str]) -> Floats:
    """TF-IDF cosines. Rarity is judged among the entity's aspects."""
    documents = [
        Counter(_stems(" ".join([*key, *key, outline.beneath.get(key, "")]))) for key in keys
    ]
    spread = Counter(s for top in outline.tops for s in set(_stems(outline.beneath[top])))

    def weighted(counts: Counter[str]) -> dict[str, float]:
        rarity = np.log((len(outline.tops) + 1) / (np.array([spread[s] for s in counts]) + 0.5))
        weights = (1 + np.log(list(counts.values()))) * rarity
        return dict(zip(counts, weights / max(np.linalg.norm(weights), 1e-9), strict=True))

    sections = list(map(weighted, documents))
    cosines = [
        [sum(weight * section.get(s, 0) for s, weight in own.items()) for section in sections]
        for own in (weighted(Counter(_stems(caption))) for caption in captions)
    ]
    return np.asarray(_CAPTION_WEIGHT * np.array(cosines).reshape(len(captions), len(keys)))


def _stems(text: str) -> list[str]:
    return _STEM.findall(text.casefold())
