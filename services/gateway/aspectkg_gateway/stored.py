"""Handing out stored vectors and text."""

from collections.abc import Sequence

import numpy as np

from aspectkg.articles import DISAMBIGUATION
from aspectkg.errors import TooLargeError
from aspectkg.graph import MAX_BATCH_SIZE
from aspectkg.stored import ArticleText, EntityText, StoredVectors
from aspectkg.vectors import IMAGES
from aspectkg_gateway.checks import require_text
from aspectkg_gateway.use_cases import UseCases


class StoredUseCases(UseCases):
    def image_vectors(self, image_ids: Sequence[str]) -> StoredVectors:
        if len(image_ids) > MAX_BATCH_SIZE:
            raise TooLargeError(f"One call reads at most {MAX_BATCH_SIZE:,} vectors.")
        asked = [require_text("image id", name) for name in dict.fromkeys(image_ids)]
        shown = [image.id for image in self._services.metadata.images(asked)]
        space = self._services.metadata.spaces().get(IMAGES)
        found = self._services.vectors.get(space, shown) if space and shown else {}
        ids = [name for name in asked if name in found]
        rows = np.stack([found[name] for name in ids]) if ids else np.empty((0, 0), np.float32)
        return StoredVectors(space.model if space else "", ids, rows)

    def sections(self, entity: str) -> EntityText:
        found = self._services.metadata.entity(self._entity(entity).id)
        articles = self._services.metadata.articles(found.id)
        return EntityText(
            entity_id=found.id,
            names=[] if DISAMBIGUATION in found.types else [found.name, *found.aliases],
            articles=[ArticleText.model_validate(dict(article)) for article in articles],
        )
