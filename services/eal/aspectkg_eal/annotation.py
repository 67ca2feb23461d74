"""Choosing, among the names found in a text, the real mentions and their entities."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aspectkg.mining.contexts import Context, Paragraphs
from aspectkg_eal.encoding import Encoder
from aspectkg_eal.mentions import Match, written_as_name
from aspectkg_eal.profiles import Profile

# Chosen on half of the entities by `python -m benchmarks.mentions`.
ON_TOPIC = 0.45
# In a close call, a proper name beats "Name (album)", and a title beats an alias.
_NAME_BONUS, _TITLE_BONUS = 0.2, 0.05


@dataclass
class Candidate:
    match: Match
    profile: Profile
    context: Context
    is_name: bool
    """Its capitals show it to be the entity's proper name."""
    topic: float = 0
    """How like the entity's text the rest of its context is; measured only where it decides."""


def weigh(
    text: str, matches: Sequence[Match], profiles: Mapping[str, Profile], encoder: Encoder
) -> list[Candidate]:
    paragraphs = Paragraphs(text)
    candidates = []
    for match in matches:
        profile = profiles[match.entry.entity_id]
        context = paragraphs.around(match.span, with_mention=False)
        candidates.append(Candidate(match, profile, context, written_as_name(text, match, profile)))

    rivals = Counter(match.span for match in matches)
    doubtful = [c for c in candidates if not c.is_name or rivals[c.match.span] > 1]
    # The word itself would make any short sentence look on topic.
    masked = [
        Context("", name.sub(" ", c.context.sentence), name.sub(" ", c.context.paragraph))
        for c in doubtful
        for name in [re.compile(re.escape(text[slice(*c.match.span)]), re.IGNORECASE)]
    ]
    for candidate, encoded in zip(
        doubtful, encoder.contexts(masked, [False] * len(masked)), strict=True
    ):
        best = (encoded.views[1:] @ candidate.profile.vectors.T).max(axis=1)
        candidate.topic = float(best.mean())
    return candidates


def choose(candidates: Sequence[Candidate], on_topic: float = ON_TOPIC) -> list[Candidate]:
    """Words that may be ordinary need a context about the entity. Longer names come first."""

    def strength(candidate: Candidate) -> tuple[int, float]:
        start, end = candidate.match.span
        bonus = _NAME_BONUS * candidate.is_name + _TITLE_BONUS * candidate.match.entry.is_title
        return end - start, candidate.topic + bonus

    likely = (c for c in candidates if c.is_name or c.topic >= on_topic)
    taken: set[int] = set()
    chosen = []
    for candidate in sorted(likely, key=strength, reverse=True):
        if taken.isdisjoint(place := range(*candidate.match.span)):
            taken.update(place)
            chosen.append(candidate)
    return sorted(chosen, key=lambda candidate: candidate.match.span)
