"""The use cases of browsing: the filters, and the links to review."""

from aspectkg.browsing import DOUBTFUL_BELOW, DOUBTS_PER_PAGE, DoubtPage, Facets
from aspectkg.errors import InvalidInputError
from aspectkg_gateway.checks import require_page
from aspectkg_gateway.use_cases import UseCases


class BrowsingUseCases(UseCases):
    def facets(self) -> Facets:
        return self._services.curation.facets()

    def doubts(
        self,
        entity: str | None = None,
        *,
        below: float = DOUBTFUL_BELOW,
        limit: int = DOUBTS_PER_PAGE,
        offset: int = 0,
    ) -> DoubtPage:
        require_page(limit, offset)
        if not 0 <= below <= 1:
            raise InvalidInputError("`below` is a score from 0 to 1.")
        owner = None if entity is None else self._entity(entity).id
        return self._services.curation.doubts(owner, below, limit, offset)
