"""What a text says around an entity: the mention, its sentence and its paragraph."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError
from aspectkg.sentences import Span
from aspectkg_eal.profiles import Profile
from aspectkg_eal.text import Analyser, chunks

_SHORTEST_PARAGRAPH = 200
_LONGEST_PARAGRAPH = 1500
# The end of a full line in mid-sentence, as mail and text editors wrap prose.
_WRAP = re.compile(r"(?m)^([^\n|]{50,120}[^\s.!?:|]) *\r?\n(?=\w)")
_PRONOUNS = "i we he she it they him her them his hers its their this that these those the a an s"
_COMMON_SHARE, _COMMON_ROWS = 0.2, 5


@dataclass(frozen=True)
class Context:
    mention: str
    """Empty if unknown."""
    sentence: str
    paragraph: str
    linked: tuple[str, ...] = ()
    """Titles that the paragraph is known to link to."""

    @property
    def views(self) -> tuple[str, str, str]:
        return self.mention, self.sentence, self.paragraph


class Paragraphs:
    def __init__(self, text: str) -> None:
        self._text = _WRAP.sub(lambda wrap: wrap[1].ljust(len(wrap[0])), text)
        self._runs = chunks(self._text, _SHORTEST_PARAGRAPH, _LONGEST_PARAGRAPH)

    def around(self, span: Span, *, with_mention: bool) -> Context:
        start, end = span
        runs = [run for run in self._runs if run[0][0] < end and run[-1][1] > start]
        own = [(a, b) for run in runs for a, b in run if a < end and b > start]
        if not own:
            raise InvalidInputError("The mention is blank.")
        return Context(
            self._text[start:end] if with_mention else "",
            self._text[own[0][0] : own[-1][1]],
            self._text[runs[0][0][0] : runs[-1][-1][1]],
        )

    def each(self, names: Sequence[Span]) -> list[Context]:
        """A context for every paragraph, centred on the sentences that name the entity, if any."""
        contexts = []
        for run in self._runs:
            paragraph = self._text[run[0][0] : run[-1][1]]
            inside = [start for start, _ in names if run[0][0] <= start < run[-1][1]]
            naming = [self._text[a:b] for a, b in run if any(a <= start < b for start in inside)]
            contexts.append(Context("", " ".join(naming) or paragraph, paragraph))
        return contexts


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
    marked = (e.mention for e in sentence.entities + paragraph.entities if e.target_mention)
    return Context(
        next(marked, "").strip(),
        sentence.content.strip() or paragraph.content,
        paragraph.content.strip() or sentence.content,
        tuple(e.entity_name for e in paragraph.entities if not e.target_mention),
    )
