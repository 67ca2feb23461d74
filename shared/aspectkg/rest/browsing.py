"""Filters and doubtful links over HTTP."""

from abc import abstractmethod
from typing import TypeVar

from pydantic import BaseModel

from aspectkg.browsing import DOUBTFUL_BELOW, DOUBTS_PER_PAGE, Browsing, DoubtPage, Facets

M = TypeVar("M", bound=BaseModel)


class BrowsingClient(Browsing):
    @abstractmethod
    def _get(self, shape: type[M], path: str, **params: object) -> M: ...

    def facets(self) -> Facets:
        return self._get(Facets, "/facets")

    def doubts(
        self,
        entity: str | None = None,
        *,
        below: float = DOUBTFUL_BELOW,
        limit: int = DOUBTS_PER_PAGE,
        offset: int = 0,
    ) -> DoubtPage:
        return self._get(
            DoubtPage, "/doubts", entity=entity, below=below, limit=limit, offset=offset
        )
