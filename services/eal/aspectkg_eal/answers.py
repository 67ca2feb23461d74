"""From measured contexts to an answer: aspects, probabilities, evidence and pictures."""

from collections.abc import Sequence

import numpy as np

from aspectkg.linking import Depth, Evidence, LinkedAspect
from aspectkg.names import aspect_id
from aspectkg.scoring import Floats, softmax
from aspectkg.vectors import Hit
from aspectkg_eal.features import FEATURES, Encoded, measure
from aspectkg_eal.model import LinkModel
from aspectkg_eal.profiles import Profile

# CLIP's own temperature turns its cosines into log-odds.
_CLIP_SCALE = 100
_KINDS = list(dict.fromkeys(name.partition(".")[0] for name in FEATURES))
_KIND_OF = np.array([[name.startswith(f"{kind}.") for kind in _KINDS] for name in FEATURES], float)


class Verdict:
    """What one or several contexts together say about an entity."""

    def __init__(self, model: LinkModel, profile: Profile, contexts: Sequence[Encoded]) -> None:
        self.profile = profile
        self._contexts = contexts
        self._scorers = [model.scorer(bool(encoded.context.mention)) for encoded in contexts]
        self._measures = [measure(profile, encoded) for encoded in contexts]
        fits = np.array([model.fit(measures.fit) for measures in self._measures])
        self.fit = float(fits.max()) if len(profile.tops) else 0.0
        # A long text is about what its fitting paragraphs are about.
        weights = (fits + 1e-9) * [len(encoded.context.paragraph) for encoded in contexts]
        self._shares = np.zeros((len(contexts), len(profile.paths)))
        if len(profile.tops):
            pairs = zip(self._scorers, self._measures, strict=True)
            scores = np.array([scorer.scores(m.features, FEATURES) for scorer, m in pairs])
            self._shares[:, 1:] = softmax(scores)
        self._shares *= (weights / weights.sum())[:, None]
        self._own = self._shares.sum(axis=0)
        self.mass: Floats = np.array([self._own[s:end].sum() for s, end in enumerate(profile.ends)])
        """The probability of each section with its descendants, given that one is meant."""

    @property
    def no_aspect(self) -> bool:
        return self.fit < 0.5

    def aspects(self, depth: Depth, limit: int, images: int) -> list[LinkedAspect[Hit]]:
        sections = [s if depth == "top" else self._deepest(s) for s in self.profile.tops.tolist()]
        sections.sort(key=lambda section: -self.mass[section])
        return [self._aspect(section, images) for section in sections[:limit]]

    def _deepest(self, section: int) -> int:
        profile = self.profile
        while True:
            beneath = range(section + 1, profile.ends[section])
            child = max(beneath, key=lambda s: self.mass[s], default=None)
            if child is None or self.mass[child] <= self.mass[section] / 2:
                return section
            section = child

    def _aspect(self, section: int, images: int) -> LinkedAspect[Hit]:
        profile = self.profile
        shares = self._shares[:, section : profile.ends[section]]
        context, offset = divmod(int(shares.argmax()), shares.shape[1])
        return LinkedAspect[Hit](
            id=aspect_id(profile.entity_id, profile.paths[section]),
            path=profile.paths[section],
            probability=min(self.fit * self.mass[section], 1),
            images=self.pictures(section, images, context),
            evidence=self._evidence(section + offset, context),
        )

    def _evidence(self, section: int, context: int) -> Evidence:
        profile, measures = self.profile, self._measures[context]
        first, last = profile.first_rows[section], profile.first_rows[profile.ends[section]]
        row = first + measures.rows[first:last].argmax()
        parts = self._scorers[context].contributions(measures.features[[section - 1]], FEATURES)
        kinds = zip(_KINDS, (parts[0] @ _KIND_OF).round(3).tolist(), strict=True)
        return Evidence(
            passage=profile.texts[row],
            path=profile.paths[profile.first_rows.searchsorted(row, "right") - 1],
            contributions=dict(sorted((k for k in kinds if k[1]), key=lambda kind: -kind[1])),
        )

    def pictures(self, section: int, limit: int, context: int = 0) -> list[Hit]:
        """Weighs how likely each image's own section is by how much it looks like the sentence."""
        profile, look = self.profile, self._contexts[context].look
        if not profile.image_ids or not len(placed := profile.images_beneath(section)):
            return []
        odds = np.log(self._own[placed[:, 1]] + 1e-12)
        if look is not None:
            odds += _CLIP_SCALE * (profile.image_vectors[placed[:, 0]] @ look)
        raised = np.exp(odds - odds.max())
        scores = np.bincount(placed[:, 0], raised / raised.sum())
        images = np.unique(placed[:, 0])
        best = images[np.argsort(-scores[images], kind="stable")[:limit]]
        return [Hit(id=profile.image_ids[image], score=scores[image]) for image in best]
