"""The embedding service. Nothing here imports torch until a model is needed."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from aspectkg import pictures
from aspectkg.errors import (
    AspectKGError,
    ErrorInfo,
    InvalidInputError,
    ModelError,
    TooLargeError,
    UnavailableError,
)
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, ImageVectors, Vectors

if TYPE_CHECKING:
    from aspectkg_embedding.images import ImageEncoder
    from aspectkg_embedding.texts import SentenceEncoder
    from aspectkg_embedding.towers import Model

T = TypeVar("T")


class OnDemand(Generic[T]):
    """Loads once, whichever threads ask. After a failure, the next call tries again."""

    def __init__(self, settings: Settings, setting: str, load: Callable[[], T]) -> None:
        self._model = getattr(settings, setting)
        self._variable = f"ASPECTKG_{setting.upper()}"
        self._load = load
        self._lock = Lock()
        self.loaded: T | None = None

    def get(self) -> T:
        with self._lock:
            try:
                self.loaded = self.loaded or self._load()
            except AspectKGError:
                raise
            except ModuleNotFoundError as error:
                raise UnavailableError(
                    f"Embedding needs AspectKG's extra `models` ({error})."
                ) from error
            except Exception as error:
                raise ModelError(
                    f"The model {self._model!r} can't be loaded; fetch its files again, or set"
                    f" {self._variable} to another. {type(error).__name__}: {error!s:.500}"
                ) from error
            return self.loaded


class EmbeddingService:
    """Implements `aspectkg.interfaces.Embedder`. Any number of threads may call it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model = OnDemand(settings, "image_model", self._open_model)
        self._images = OnDemand(settings, "image_model", self._load_image_encoder)
        self._texts = OnDemand(settings, "image_model", self._load_text_encoder)
        self._sentences = OnDemand(settings, "text_model", self._load_sentence_encoder)

    def models(self) -> dict[str, str]:
        return self._settings.models()

    def load(self) -> None:
        """Loads now what the first calls would."""
        for model in (self._images, self._texts, self._sentences):
            model.get()

    def embed_images(self, images: Sequence[bytes]) -> ImageVectors:
        broken = [] if self._images.loaded and images else self._leading_errors(images)
        if len(broken) == len(images):
            return ImageVectors(broken, np.empty((0, 0), np.float32))
        rest = self._images.get()(images[len(broken) :])
        return ImageVectors(broken + rest.outcomes, rest.vectors)

    def image_calls_at_once(self) -> int:
        """How many callers of `embed_images` it takes to keep a loaded model busy."""
        return self._images.loaded.calls_at_once if self._images.loaded else 1

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        limit = self._settings.max_text_chars
        if (longest := max(map(len, texts), default=0)) > limit:
            raise TooLargeError(
                f"The text has {longest:,} characters; the limit is {limit:,}"
                " (ASPECTKG_MAX_TEXT_CHARS)."
            )
        return self._texts.get()(texts) if texts else np.empty((0, 0), np.float32)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return self._sentences.get()(texts) if texts else np.empty((0, 0), np.float32)

    def embed_words(self, words: Sequence[str]) -> Vectors:
        return self._sentences.get().words(words) if words else np.empty((0, 0), np.float32)

    def _leading_errors(self, images: Sequence[bytes]) -> list[ImageInfo | ErrorInfo]:
        """Reads up to the first good picture, since broken ones are no reason to load a model."""
        errors: list[ImageInfo | ErrorInfo] = []
        for data in images:
            try:
                pictures.decode(data, self._settings, min_side=1)
                break
            except InvalidInputError as error:
                errors.append(error.info)
        return errors

    def _open_model(self) -> "Model":
        from aspectkg_embedding.loading import open_model

        return open_model(self._settings)

    def _load_image_encoder(self) -> "ImageEncoder":
        model = self._model.get()
        from aspectkg_embedding.loading import open_image_encoder

        return open_image_encoder(model, self._settings)

    def _load_text_encoder(self) -> Callable[[Sequence[str]], Vectors]:
        tower = self._model.get().text_tower()
        from aspectkg_embedding.texts import TextEncoder

        return TextEncoder(tower)

    def _load_sentence_encoder(self) -> "SentenceEncoder":
        from aspectkg_embedding.loading import open_sentence_tower
        from aspectkg_embedding.texts import SentenceEncoder

        return SentenceEncoder(open_sentence_tower(self._settings))
