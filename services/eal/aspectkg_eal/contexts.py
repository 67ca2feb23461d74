"""Finding a context's mention, and whether it tells anything."""

import re
from dataclasses import replace

from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.mining.contexts import Context
from aspectkg.sentences import Span
from aspectkg_eal.profiles import Profile
from aspectkg_eal.text import Analyser

_PRONOUNS = "i we he she it they him her them his hers its their this that these those the a an s"
_COMMON_SHARE, _COMMON_ROWS = 0.2, 5
# Memory grows with a context's words times its candidates' passages. Wikipedia allows a page 2 MiB.
_LONGEST_VIEW = 10_000
_MOST_CANDIDATES = 1000
_MOST_CANDIDATE_CHARS = 2_500_000


def find_mention(text: str, mention: str, start: int | None) -> Span:
    pattern = re.compile(r"\s+".join(map(re.escape, mention.split())), re.IGNORECASE)
    if start is None:
        exact = text.find(mention.strip())
        found = pattern.search(text, max(exact, 0))
    else:
        found = pattern.match(text, start) if 0 <= start < len(text) else None
    if not found:
        raise InvalidInputError(f"The text does not have the mention {mention!r} there.")
    return found.span()


def telling(context: Context, profile: Profile) -> Context:
    """Drops a mention that only stands for the entity: its name, a pronoun, "the company"."""
    if not context.mention:
        return context
    analyser = Analyser(profile.language)
    plain = set(analyser.stems(" ".join([profile.name, *profile.aliases, _PRONOUNS])))
    others = set(analyser.stems(context.mention)) - plain
    if others <= profile.index.keys():
        rows = (profile.counts(list(others)) > 0).sum(axis=1)
        if (rows >= max(_COMMON_ROWS, _COMMON_SHARE * len(profile.texts))).all():
            return replace(context, mention="")
    return context


def of_example(example: Example) -> Context:
    sentence, paragraph = example.context.sentence, example.context.paragraph
    if not (sentence.content + paragraph.content).strip():
        raise InvalidInputError(f"The context of {example.id} is empty.")
    sizes = [len(c.aspect_name) + len(c.aspect_content.content) for c in example.candidate_aspects]
    if len(sizes) > _MOST_CANDIDATES or sum(sizes) > _MOST_CANDIDATE_CHARS:
        raise TooLargeError(
            f"{example.id} has more than {_MOST_CANDIDATES:,} candidates, or more than "
            f"{_MOST_CANDIDATE_CHARS:,} characters in them."
        )
    marked = (e.mention for e in sentence.entities + paragraph.entities if e.target_mention)
    return Context(
        next(marked, "").strip()[:_LONGEST_VIEW],
        (sentence.content.strip() or paragraph.content)[:_LONGEST_VIEW],
        (paragraph.content.strip() or sentence.content)[:_LONGEST_VIEW],
        tuple(e.entity_name for e in paragraph.entities if not e.target_mention),
    )
