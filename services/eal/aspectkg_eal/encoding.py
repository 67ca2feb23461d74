"""Everything that linking asks of the neural models."""

import threading
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from aspectkg.interfaces import Embedder, Metadata, VectorStore, require_model
from aspectkg.mining.contexts import Context
from aspectkg.mining.documents import Document
from aspectkg.vectors import IMAGES, Vectors
from aspectkg_eal.features import Encoded
from aspectkg_eal.profiles import TOP_IMAGES, Profile, build_profile, rows_of

_REMEMBERED_PASSAGES = 50_000


class Encoder:
    def __init__(self, embedder: Embedder, metadata: Metadata, vectors: VectorStore) -> None:
        self._embedder = embedder
        self._metadata = metadata
        self._vectors = vectors
        # An edited article, or one with paragraphs held back, shares most passages with the last.
        self._passages: LRUCache[str, Vectors] = LRUCache(_REMEMBERED_PASSAGES)
        self._lock = threading.Lock()

    def remember(self, profile: Profile) -> None:
        with self._lock:
            self._passages.update(zip(profile.texts, profile.vectors, strict=True))

    def passages(self, texts: Sequence[str], most: int | None = None) -> dict[str, Vectors]:
        """The texts' vectors. With `most`, embeds only that many of those not yet known."""
        with self._lock:
            known = {text: self._passages[text] for text in texts if text in self._passages}
        new = [text for text in dict.fromkeys(texts) if text not in known][:most]
        fresh = dict(zip(new, self._embedder.embed_passages(new), strict=True))
        with self._lock:
            self._passages.update(fresh)
        return known | fresh

    def advance(self, document: Document, most: int) -> bool:
        """Embeds a few of a document's passages. Returns whether it is time for `profile`."""
        texts = {text for section in rows_of(document) for text in section}
        return len(texts) > _REMEMBERED_PASSAGES // 2 or len(self.passages([*texts], most)) == len(
            texts
        )

    def profile(self, document: Document) -> Profile:
        rows = rows_of(document)
        texts = [text for section in rows for text in section]
        vectors = self.passages(texts)
        profile = build_profile(document, rows, np.array([vectors[text] for text in texts]))
        if document.images:
            self._add_images(profile, document)
        return profile

    def _add_images(self, profile: Profile, document: Document) -> None:
        space = self._metadata.spaces()[IMAGES]
        require_model(space, self._embedder.models()[IMAGES])
        found = self._vectors.get(space, list(document.images))
        if not found:
            return
        profile.image_ids = [image for image in document.images if image in found]
        profile.image_vectors = np.array([found[image] for image in profile.image_ids])
        places = [document.images[image] for image in profile.image_ids]
        profile.placements = np.array([(i, s) for i, own in enumerate(places) for s in own])
        sections = range(len(profile.paths))
        shown = [np.unique(profile.images_beneath(s)[:, 0])[:TOP_IMAGES] for s in sections]
        profile.looks = np.array(
            [profile.image_vectors[images].sum(axis=0) / max(len(images), 1) for images in shown]
        )

    def contexts(self, contexts: Sequence[Context], looks: Sequence[bool]) -> list[Encoded]:
        """Embeds each distinct text once. `looks` says which will be compared with images."""
        texts = list(dict.fromkeys(view for c in contexts for view in c.views if view))
        if not texts:
            return []
        rows = self._embedder.embed_passages(texts)
        vectors = dict(zip(texts, rows, strict=True)) | {"": np.zeros_like(rows[0])}
        pictured = list(
            dict.fromkeys(c.sentence for c, x in zip(contexts, looks, strict=True) if x)
        )
        seen = dict(zip(pictured, self._embedder.embed_queries(pictured), strict=True))
        return [
            Encoded(
                c, np.array([vectors[view] for view in c.views]), seen[c.sentence] if x else None
            )
            for c, x in zip(contexts, looks, strict=True)
        ]
