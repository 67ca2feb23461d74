"""Choosing, among the names found in a text, the real mentions and their entities."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
    written: str
    profile: Profile
    context: Context
    is_name: bool
    """Its capitals show it to be the entity's proper name."""
    is_sure: bool
    """It is a name, and no other entity's."""
    topic: float = 0
    """How like the entity's text the rest of its context is; measured only where it decides."""


def candidates_in(
    text: str, matches: Sequence[Match], profiles: Mapping[str, Profile]
) -> list[Candidate]:
    paragraphs = Paragraphs(text)
    rivals = Counter(match.span for match in matches)
    found = []
    for match in matches:
        profile = profiles[match.entry.entity_id]
        context = paragraphs.around(match.span, with_mention=False)
        is_name = written_as_name(text, match, profile)
        is_sure = is_name and rivals[match.span] == 1
        found.append(Candidate(match, text[slice(*match.span)], profile, context, is_name, is_sure))
    return found


def weigh(candidates: Iterable[Candidate], encoder: Encoder) -> None:
    """Measures the topic of those that are in doubt."""
    alike: defaultdict[tuple[Profile, Context, str], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        if not candidate.is_sure:
            alike[candidate.profile, candidate.context, candidate.written].append(candidate)
    masked = [_without(written, context) for _, context, written in alike]
    for own, encoded in zip(
        alike.values(), encoder.contexts(masked, [False] * len(masked)), strict=True
    ):
        topic = float((encoded.views[1:] @ own[0].profile.vectors.T).max(axis=1).mean())
        for candidate in own:
            candidate.topic = topic


def _without(written: str, context: Context) -> Context:
    """The word itself would make any short sentence look on topic."""
    name = re.compile(re.escape(written), re.IGNORECASE)
    return Context("", name.sub(" ", context.sentence), name.sub(" ", context.paragraph))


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
