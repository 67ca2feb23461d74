"""Collects the names that lead to each page."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

from aspectkg.articles import Article

Page = TypeVar("Page", bound=Hashable)


class Redirects(Generic[Page]):
    def __init__(self) -> None:
        self._incoming: defaultdict[Page, list[tuple[Page, str]]] = defaultdict(list)

    def add(self, page: Page, name: str, target: Page) -> None:
        self._incoming[target].append((page, name))

    def apply(self, article: Article, *pages: Page) -> None:
        """Adds the names that lead to any of `pages`, also through other redirects."""
        names: list[str] = []
        pending, seen = list(pages), set(pages)
        while pending:
            for page, name in self._incoming.get(pending.pop(), ()):
                names.append(name)
                if page not in seen:
                    seen.add(page)
                    pending.append(page)
        add_redirects(article, sorted(names))


def add_redirects(article: Article, names: list[str]) -> None:
    distinct = dict.fromkeys([*article.redirects, *names])
    article.redirects = [name for name in distinct if name and name != article.title]
