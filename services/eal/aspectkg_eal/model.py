"""A trained linker: a small JSON document."""

from functools import cache, lru_cache
from importlib.resources import files

import numpy as np
from pydantic import BaseModel

from aspectkg.blobs import BlobStore
from aspectkg.interfaces import Metadata
from aspectkg.jobs import Learner
from aspectkg.names import digest
from aspectkg_eal.features import FIT_FEATURES
from aspectkg_eal.learners import Scorer
from aspectkg_eal.profiles import Matrix


class LinkModel(BaseModel):
    text_model: str
    learner: Learner
    with_mention: Scorer
    without_mention: Scorer
    fit_weights: dict[str, float]
    fit_bias: float

    def scorer(self, has_mention: bool) -> Scorer:
        return self.with_mention if has_mention else self.without_mention

    def fit(self, features: Matrix) -> float:
        """The probability that a context is about any aspect of the entity."""
        weights = [self.fit_weights.get(name, 0) for name in FIT_FEATURES]
        return float((1 + np.tanh((features @ weights + self.fit_bias) / 2)) / 2)


@cache
def default_model() -> LinkModel:
    return LinkModel.model_validate_json(files(__package__).joinpath("default.json").read_bytes())


class ModelStore:
    """Adopted models, one for each text model, since weights don't carry over between them."""

    def __init__(self, metadata: Metadata, blobs: BlobStore, text_model: str) -> None:
        self._metadata = metadata
        self._blobs = blobs
        self._name = f"link {text_model}"
        self._text_model = text_model
        self._load = lru_cache(1)(self._read)

    def current(self) -> LinkModel:
        return self._load(self._metadata.model(self._name))

    def adopt(self, model: LinkModel) -> None:
        content = model.model_dump_json()
        key = f"models/link-{digest(content)}.json"
        self._blobs.put(key, content.encode())
        self._metadata.set_model(self._name, key)

    def _read(self, key: str | None) -> LinkModel:
        if key is None:
            return default_model().model_copy(update={"text_model": self._text_model})
        return LinkModel.model_validate_json(self._blobs.get(key))
