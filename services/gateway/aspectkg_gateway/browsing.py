"""The use cases of browsing: the filters, and the links to review."""

from aspectkg.browsing import DOUBTFUL_BELOW, DOUBTS_PER_PAGE, Browsing, DoubtPage, Facets
from aspectkg.errors import InvalidInputError
from aspectkg.interfaces import Services
from aspectkg_gateway.checks import require_page, require_text


class BrowsingUseCases(Browsing):
    _services: Services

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
        if entity is not None:
            entity = self._services.metadata.find_entity(require_text("entity's name", entity)).id
        return self._services.curation.doubts(entity, below, limit, offset)
