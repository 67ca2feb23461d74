"""Reads entities from the stores, in the forms that scoring needs."""

import threading

import numpy as np

from aspectkg.errors import NotFoundError
from aspectkg.interfaces import Curation, Embedder, Metadata, VectorStore, require_model
from aspectkg.names import digest
from aspectkg.vectors import IMAGES, Vectors
from aspectkg_retrieval.air.belonging import Background
from aspectkg_retrieval.air.descriptions import Describer, Description, Outline, spread
from aspectkg_retrieval.air.galleries import Gallery

LEAST_RIVALS = 5
_RIVALS = 24
_TEXTS_PER_RIVAL = 40


class Library:
    def __init__(
        self,
        describer: Describer,
        embedder: Embedder,
        metadata: Metadata,
        curation: Curation,
        vectors: VectorStore,
    ) -> None:
        self._describer = describer
        self._embedder = embedder
        self._metadata = metadata
        self._curation = curation
        self._vectors = vectors
        self._rivals: tuple[str | None, list[str], dict[str, Vectors]] = ("", [], {})
        self._describing_rivals = threading.Lock()

    def outline(self, entity_id: str) -> Outline:
        if not (articles := self._metadata.articles(entity_id)):
            raise NotFoundError(f"No entity has the id {entity_id!r}.")
        return Outline.of(entity_id, articles)

    def gallery(self, entity_id: str) -> Gallery:
        """As harvested and as people have decided, before any correction."""
        version = self._metadata.versions([entity_id]).get(entity_id, "")
        outline = self.outline(entity_id)
        images = self._curation.uncorrected_images(entity_id)
        found: dict[str, Vectors] = {}
        if images:
            space = self._metadata.spaces()[IMAGES]
            require_model(space, self._embedder.models()[IMAGES])
            found = self._vectors.get(space, [image.id for image in images])
        images = [image for image in images if image.id in found]
        links = [link for image in images for link in image.links]
        for link in links:
            outline.note(link.path)
        vectors = np.array([found[image.id] for image in images], np.float32)
        return Gallery(outline, version, [image.id for image in images], vectors, links)

    def description(self, outline: Outline) -> Description:
        return self._describer.stored(outline, outline.full(), "full")

    def background(self, entity_id: str) -> Background:
        with self._describing_rivals:  # Callers at once would each embed the same texts.
            return Background(self._describer.anything(), self._rival_texts(entity_id))

    def _rival_texts(self, entity_id: str) -> Vectors | None:
        """The rivals are a fixed sample, so that the cost does not grow with the graph."""
        version, sample, known = self._rivals
        if version != (now := self._metadata.names_version()):
            sample, known = sorted(self._curation.illustrated(), key=digest)[: _RIVALS + 1], {}
            self._rivals = now, sample, known
        rivals = [rival for rival in sample if rival != entity_id][:_RIVALS]
        if len(rivals) < LEAST_RIVALS:
            return None
        for rival in rivals:
            if rival not in known:
                outline = self.outline(rival)
                lines = spread(outline.full(), _TEXTS_PER_RIVAL)
                known[rival] = self._describer.stored(outline, lines, "rival").vectors
        return np.vstack([known[rival] for rival in rivals])
