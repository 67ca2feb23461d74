"""The encoder of records and labels. Nothing here imports torch until it is needed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from aspectkg.errors import ModelError
from aspectkg.settings import Settings
from aspectkg.vectors import Vectors
from aspectkg_embedding.service import OnDemand

if TYPE_CHECKING:
    from aspectkg_embedding.texts import SentenceEncoder


class MultilingualService:
    """Implements `aspectkg.classifying.MultilingualEncoder`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_copy(update={"text_model": settings.multilingual_model})
        self._encoder = OnDemand(settings, "multilingual_model", self._load)

    def multilingual_model(self) -> str:
        return self._settings.multilingual_model

    def embed_multilingual(self, texts: Sequence[str]) -> Vectors:
        return self._encoder.get()(texts) if texts else np.empty((0, 0), np.float32)

    def _load(self) -> "SentenceEncoder":
        from aspectkg_embedding.loading import open_sentence_tower
        from aspectkg_embedding.texts import SentenceEncoder

        try:
            return SentenceEncoder(open_sentence_tower(self._settings))
        except ModelError as error:
            raise ModelError(str(error).replace("_TEXT_MODEL", "_MULTILINGUAL_MODEL")) from error
