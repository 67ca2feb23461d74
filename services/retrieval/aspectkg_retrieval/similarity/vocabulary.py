"""The lexicon's words as vectors in the image model's space."""

import io
import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from aspectkg.batching import batches
from aspectkg.errors import UnavailableError
from aspectkg.interfaces import Embedder
from aspectkg.vectors import IMAGES, Vectors
from aspectkg_retrieval.similarity.cache import ArrayCache
from aspectkg_retrieval.similarity.lexicon import lexicon

SHIPPED = Path(__file__).with_name("words.npz")
_WORDS_PER_PART = 512
_SAME_MODEL = 0.98

logger = logging.getLogger(__name__)


def prompts() -> list[str]:
    return [f"a photo of a {word}." for word in lexicon().words]


@dataclass(frozen=True)
class Vocabulary:
    words: Vectors
    """A row for each word, less the mean of all, at any scale."""
    typical_image: Vectors
    """What all pictures have in common, and so says nothing of any."""


def load(embedder: Embedder, cache: ArrayCache) -> Vocabulary:
    with np.load(SHIPPED) as shipped:
        if shipped["model"] == embedder.models()[IMAGES]:
            words = shipped["codes"].astype(np.float32) @ shipped["basis"].astype(np.float32)
            return Vocabulary(words, shipped["typical_image"])
    # Each part is kept at once, so a request that runs out of time leaves the next less to do.
    parts = [_part(some, embedder, cache) for some in batches(prompts(), _WORDS_PER_PART)]
    words = np.vstack(parts, dtype=np.float32)
    blots = embedder.embed_images(list(_blots())).vectors
    return Vocabulary(words - words.mean(axis=0), blots.mean(axis=0))


def _blots() -> Iterator[bytes]:
    """Pictures of nothing, from one colour to fine grain, since no photographs are at hand."""
    for side in (2**power for power in range(8)):
        noise = Image.frombytes("RGB", (side, side), random.Random(side).randbytes(3 * side**2))
        noise.resize((224, 224)).save(file := io.BytesIO(), "PNG")
        yield file.getvalue()


def _part(texts: Sequence[str], embedder: Embedder, cache: ArrayCache) -> Vectors:
    key = (embedder.models()[IMAGES], *texts)
    with suppress(OSError, UnavailableError):
        # A folder may hold other weights than it did.
        if (kept := cache.get(*key)) is not None:
            probe = embedder.embed_queries(texts[:1])[0]
            if kept[0].shape == probe.shape and kept[0] @ probe > _SAME_MODEL:
                return kept
    logger.info("Embedding %d concepts for %s", len(texts), key[0])
    made = embedder.embed_queries(texts)
    with suppress(OSError, UnavailableError):  # A cache that can't be written only costs time.
        cache.put(made, *key)
    return made
