"""Choosing, among the names found in a text, the real mentions and their entities."""

from collections.abc import Sequence
from dataclasses import dataclass

from aspectkg_eal.answers import Verdict
from aspectkg_eal.mentions import Match

# Chosen on half of the entities by `python -m benchmarks.mentions`.
ON_TOPIC = 0.5


@dataclass(frozen=True)
class Candidate:
    match: Match
    is_name: bool
    """Its capitals show it to be the entity's proper name."""
    verdict: Verdict


def choose(candidates: Sequence[Candidate], on_topic: float = ON_TOPIC) -> list[Candidate]:
    """Words that may be ordinary need a context about the entity. Longer names come first."""

    def strength(candidate: Candidate) -> tuple[int, float]:
        start, end = candidate.match.span
        # Between two entities that suit the context about as well, a title beats an alias.
        return end - start, candidate.verdict.topic + 0.05 * candidate.match.entry.is_title

    likely = (c for c in candidates if c.is_name or c.verdict.topic >= on_topic)
    taken: set[int] = set()
    chosen = []
    for candidate in sorted(likely, key=strength, reverse=True):
        if taken.isdisjoint(place := range(*candidate.match.span)):
            taken.update(place)
            chosen.append(candidate)
    return sorted(chosen, key=lambda candidate: candidate.match.span)
