"""The default scorer, which needs no training."""

import math
import re
from collections import Counter, defaultdict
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
    pooled = np.log(np.exp(sharpness * cosines.astype(np.float64)).mean(axis=-1))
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
    spread = Counter(s for top in outline.tops for s in set(_stems(outline.beneath[top])))
    aspects = len(outline.tops)

    def weighted(text: str) -> dict[str, float]:
        weights = {
            stem: (1 + math.log(count)) * math.log((aspects + 1) / (spread[stem] + 0.5))
            for stem, count in Counter(_stems(text)).items()
        }
        length = max(math.hypot(*weights.values()), 1e-9)
        return {stem: weight / length for stem, weight in weights.items()}

    in_sections: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(keys)))
    for column, key in enumerate(keys):
        for stem, weight in weighted(" ".join([*key, *key, outline.beneath.get(key, "")])).items():
            in_sections[stem][column] = weight
    cosines = np.zeros((len(captions), len(keys)))
    for row, own in enumerate(map(weighted, captions)):
        cosines[row] = np.dot(list(own.values()), [in_sections[stem] for stem in own])
    return _CAPTION_WEIGHT * cosines


def _stems(text: str) -> list[str]:
    return _STEM.findall(text.casefold())
