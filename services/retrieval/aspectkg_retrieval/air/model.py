"""What training adds to the default scorer, as a safetensors file."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load, save

from aspectkg.scoring import Floats
from aspectkg.vectors import Vectors


class Rule(BaseModel):
    """The log-odds that an image is the entity's, from `belonging.features`."""

    weights: list[float]
    bias: float
    hide_below: float
    none_below: float
    """For a new image, which is tried in its best aspect."""

    def log_odds(self, features: Floats) -> Floats:
        return features[:, : len(self.weights)] @ self.weights + self.bias


class Thresholds(BaseModel):
    alone: Rule
    among_others: Rule
    move_above: float
    """By how much another aspect's log-odds must beat the image's own."""


class Facts(BaseModel):
    encoder: str
    thresholds: Thresholds | None = None
    """Cosines differ from one encoder to the next, so nothing is hidden without these."""
    projection_share: float = 0


@dataclass(frozen=True)
class AirModel:
    facts: Facts
    projection: Vectors | None = None

    def to_bytes(self) -> bytes:
        tensors = {"facts": np.frombuffer(self.facts.model_dump_json().encode(), np.uint8)}
        projection = {} if self.projection is None else {"projection": self.projection}
        return save(tensors | projection, metadata={"encoder": self.facts.encoder})

    @classmethod
    def read(cls, encoder: str, data: bytes | None) -> "AirModel":
        if data:
            tensors = load(data)
            facts = Facts.model_validate_json(tensors["facts"].tobytes())
            return cls(facts, tensors.get("projection"))
        facts = Facts.model_validate_json(files(__package__).joinpath("default.json").read_bytes())
        return cls(facts if facts.encoder == encoder else Facts(encoder=encoder))
