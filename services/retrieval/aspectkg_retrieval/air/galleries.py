"""An entity with its images and their vectors, and what the model says of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aspectkg.domain import Link
from aspectkg.scoring import Floats
from aspectkg.vectors import Vectors
from aspectkg_retrieval.air import fitting, projection
from aspectkg_retrieval.air.descriptions import Describer, Description, Key, Outline, key_of
from aspectkg_retrieval.air.model import AirModel


def is_trusted(link: Link) -> bool:
    """An editor or another person put the image there."""
    return link.origin in ("article", "person") or link.status == "accepted"


@dataclass(frozen=True)
class Gallery:
    outline: Outline
    version: str
    ids: list[str]
    vectors: Vectors
    links: list[Link]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {image: row for row, image in enumerate(self.ids)}

    @cached_property
    def illustrated(self) -> list[Key]:
        shown = {key_of(link.path[:1]) for link in self.links}
        return [key for key in self.outline.tops if key in shown]

    @cached_property
    def captions(self) -> list[str]:
        found: dict[str, list[str]] = {image: [] for image in self.ids}
        for link in self.links:
            found[link.image_id].append(link.caption)
        return [" ".join(dict.fromkeys(own)) for own in found.values()]


class Scorer:
    def __init__(self, describer: Describer, model: AirModel) -> None:
        self.describer = describer
        self.model = model

    def labels(self, outline: Outline, keys: Sequence[Key]) -> Vectors:
        return self.describer.embed(
            [outline.paths[key][-1] if key else outline.name for key in keys]
        )

    def queries(self, gallery: Gallery, keys: Sequence[Key]) -> Vectors:
        """The paper's: its overall image is the one most like the entity's name."""
        name = self.labels(gallery.outline, [()])[0]
        overall = gallery.vectors[np.argmax(gallery.vectors @ name)]
        return projection.queries_of(overall, self.labels(gallery.outline, keys))

    def logits(
        self, gallery: Gallery, description: Description, keys: Sequence[Key], images: Vectors
    ) -> Floats:
        """From pixels alone. A trained projection adds what it has learned beyond CLIP."""
        logits = fitting.aspect_logits(description, keys, images, gallery.vectors)
        if self.model.projection is None or not gallery.ids:
            return logits
        learned = projection.project(self.model.projection, self.queries(gallery, keys))
        beyond = images @ (learned - self.labels(gallery.outline, keys)).T
        return logits + self.model.facts.projection_share * beyond / projection.TEMPERATURE
