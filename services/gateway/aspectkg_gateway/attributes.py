"""The use cases of collections and their records' values."""

from collections.abc import Sequence
from typing import get_args

from aspectkg.attributes import (
    ATTRIBUTES_PER_PAGE,
    Attribute,
    AttributeFilter,
    AttributePage,
    AttributeStatus,
    CollectionList,
    Collections,
)
from aspectkg.domain import Verdict
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.mappings import lowered
from aspectkg.names import fold, nearest
from aspectkg_gateway.checks import require_page, require_text
from aspectkg_gateway.use_cases import UseCases


class CollectionUseCases(UseCases):
    def collections(self) -> CollectionList:
        return self._services.attributes.collection_list()

    def attributes(
        self,
        entity: str | None = None,
        *,
        statuses: Sequence[AttributeStatus] = (),
        property: str | None = None,
        collection: str | None = None,
        limit: int = ATTRIBUTES_PER_PAGE,
        offset: int = 0,
    ) -> AttributePage:
        require_page(limit, offset)
        known = get_args(AttributeStatus)
        if not set(statuses) <= set(known):
            raise InvalidInputError(f"The statuses are a list of: {', '.join(known)}.")
        wanted = AttributeFilter(
            entity_id="" if entity is None else self._entity(entity).id,
            collection="" if collection is None else _stored("collection", collection),
            property="" if property is None else _stored("property", property),
            statuses=list(statuses),
        )
        page = self._services.attributes.attribute_page(wanted, limit, offset)
        if wanted.collection and not page.total:
            require_collection(self, wanted.collection)
        return page

    def review_attribute(
        self, entity: str, property: str, value: str, verdict: Verdict | None
    ) -> Attribute:
        if verdict not in (*get_args(Verdict), None):
            raise InvalidInputError("A verdict is accepted, rejected, or none.")
        return self._services.attributes.decide_attribute(
            self._entity(entity).id,
            _stored("property", property),
            require_text("value", value),
            verdict,
        )


def require_collection(graph: Collections, name: str) -> None:
    """Without a name, any will do."""
    known = {fold(each.name): each.name for each in graph.collections().collections}
    if not known:
        raise NotFoundError("The graph has no collection. Add one with `aspectkg load`.")
    if name and name not in known.values():
        raise NotFoundError.suggesting(f"No collection is named {name!r}.", nearest(name, known))


def _stored(what: str, name: str) -> str:
    return lowered(require_text(what, name))
