"""An entity's text in one language, as a tree of sections."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from aspectkg.articles import Article, Section
from aspectkg.names import digest, fold, lineage


@dataclass(frozen=True, eq=False)
class Document:
    entity_id: str
    name: str
    language: str
    sections: list[Section]
    """The lead, then each aspect with its descendants right after it."""
    images: dict[str, list[int]] = field(default_factory=dict)
    """The sections that show each image, by its id, the best rated first."""
    aliases: tuple[str, ...] = ()

    @classmethod
    def of(cls, entity_id: str, articles: Sequence[Article]) -> "Document":
        """Joins articles of one language. Sections with the same path become one."""
        merged: dict[str, Section] = {}
        places: dict[str, list[str]] = {}
        for section in (section for article in articles for section in article.sections):
            above = lineage(entity_id, section.path)
            places[above[-1]] = above
            earlier = merged.get(above[-1])
            merged[above[-1]] = _joined(earlier, section) if earlier else section
        rank = {name: index for index, name in enumerate(merged)}
        order = sorted(merged, key=lambda name: [rank[parent] for parent in places[name]])
        return cls(
            entity_id,
            articles[0].title,
            articles[0].language,
            [merged[n] for n in order],
            aliases=tuple(name for a in articles for name in a.aliases),
        )

    @cached_property
    def key(self) -> str:
        """The same for two documents with the same content."""
        parts = (f"{section.path}{section.text}" for section in self.sections)
        return digest(self.entity_id, self.language, repr(self.images), *parts)

    @cached_property
    def tops(self) -> list[int]:
        return [index for index, section in enumerate(self.sections) if len(section.path) == 1]

    def illustrated(self, paths: dict[str, list[list[str]]]) -> "Document":
        """Puts each image in the section with its path or, failing that, the nearest above."""
        index = {tuple(map(fold, s.path)): number for number, s in enumerate(self.sections)}

        def place(path: list[str]) -> int:
            above = (tuple(map(fold, path[:depth])) for depth in range(len(path), -1, -1))
            return next(index[key] for key in above if key in index)

        return replace(self, images={i: sorted(set(map(place, p))) for i, p in paths.items()})


def _joined(first: Section, second: Section) -> Section:
    text = "\n".join(filter(None, (first.text, second.text)))
    shift = len(text) - len(second.text)
    moved = [
        link.model_copy(update={"start": link.start + shift, "end": link.end + shift})
        for link in second.links
    ]
    return Section(
        path=first.path,
        anchors=first.anchors + second.anchors,
        text=text,
        links=first.links + moved,
        main_articles=first.main_articles + second.main_articles,
    )


def by_language(entity_id: str, articles: Sequence[Article]) -> list[Document]:
    grouped: defaultdict[str, list[Article]] = defaultdict(list)
    for article in articles:
        grouped[article.language].append(article)
    return [Document.of(entity_id, group) for group in grouped.values()]
