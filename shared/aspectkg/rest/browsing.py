"""Filters and doubtful links over HTTP."""

from aspectkg.browsing import DOUBTFUL_BELOW, DOUBTS_PER_PAGE, Browsing, DoubtPage, Facets
from aspectkg.rest.wire import Caller


class BrowsingClient(Browsing, Caller):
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
