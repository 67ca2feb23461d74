"""A trained linker: a small JSON document."""

from functools import cache
from importlib.resources import files

from pydantic import BaseModel

from aspectkg.jobs import Learner
from aspectkg.scoring import sigmoid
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
        return float(sigmoid(features @ weights + self.fit_bias))


@cache
def default_model() -> LinkModel:
    return LinkModel.model_validate_json(files(__package__).joinpath("default.json").read_bytes())


def read_model(text_model: str, data: bytes | None) -> LinkModel:
    if data is None:
        return default_model().model_copy(update={"text_model": text_model})
    return LinkModel.model_validate_json(data)
