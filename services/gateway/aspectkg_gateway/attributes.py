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
from aspectkg.interfaces import Services
from aspectkg.jobs import JobRequest
from aspectkg.mappings import lowered
from aspectkg.names import fold, nearest
from aspectkg_gateway.checks import require_page, require_text


class CollectionUseCases(Collections):
    _services: Services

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
            entity_id="" if entity is None else self._record(entity),
            collection="" if collection is None else _stored("collection", collection),
            property="" if property is None else _stored("property", property),
            statuses=list(statuses),
        )
        page = self._services.attributes.attribute_page(wanted, limit, offset)
        if wanted.collection and not page.total:
            self._require_collection(wanted.collection)
        return page

    def review_attribute(
        self, entity: str, property: str, value: str, verdict: Verdict | None
    ) -> Attribute:
        if verdict not in (*get_args(Verdict), None):
            raise InvalidInputError("A verdict is accepted, rejected, or none.")
        return self._services.attributes.decide_attribute(
            self._record(entity),
            _stored("property", property),
            require_text("value", value),
            verdict,
        )

    def _require_collection_job(self, request: JobRequest) -> None:
        if request.mapping and (request.kind != "build" or request.web or request.refresh):
            raise InvalidInputError("A mapping is for a build from files.")
        if request.thesaurus and not (request.mapping and request.sources):
            raise InvalidInputError("A thesaurus goes with a mapping and its sources.")
        if request.mapping and request.mapping.roll_up and not request.thesaurus:
            raise InvalidInputError("Rolling values up needs a thesaurus.")
        if (request.kind == "fill") != bool(request.filling):
            raise InvalidInputError("A job of kind `fill`, and no other, takes a `filling`.")
        if request.filling:
            if request.entities or request.files():
                raise InvalidInputError("A job of kind `fill` takes no entities and no files.")
            self._require_collection(request.filling.collection)

    def _require_collection(self, name: str) -> None:
        """Without a name, any will do."""
        known = {fold(each.name): each.name for each in self.collections().collections}
        if not known:
            raise NotFoundError("The graph has no collection. Add one with `aspectkg load`.")
        if name and name not in known.values():
            message = f"No collection is named {name!r}."
            raise NotFoundError.suggesting(message, nearest(name, known))

    def _record(self, entity: str) -> str:
        return self._services.metadata.find_entity(require_text("entity's name", entity)).id


def _stored(what: str, name: str) -> str:
    return lowered(require_text(what, name))
