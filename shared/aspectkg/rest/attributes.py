"""Collections over HTTP: the bodies, and the client's methods."""

from collections.abc import Sequence

from pydantic import Field

from aspectkg.attributes import (
    ATTRIBUTES_PER_PAGE,
    Attribute,
    AttributePage,
    AttributeStatus,
    CollectionList,
    Collections,
)
from aspectkg.domain import Verdict
from aspectkg.rest.wire import Caller, Request


class AttributeQuery(Request):
    entity: str | None = None
    statuses: list[AttributeStatus] = Field([])
    property: str | None = None
    collection: str | None = None
    limit: int = ATTRIBUTES_PER_PAGE
    offset: int = 0


class AttributeReview(Request):
    entity: str
    property: str
    value: str
    verdict: Verdict | None


class CollectionsClient(Collections, Caller):
    def collections(self) -> CollectionList:
        return self._get(CollectionList, "/collections")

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
        return self._get(
            AttributePage,
            "/attributes",
            entity=entity,
            statuses=statuses,
            property=property,
            collection=collection,
            limit=limit,
            offset=offset,
        )

    def review_attribute(
        self, entity: str, property: str, value: str, verdict: Verdict | None
    ) -> Attribute:
        # The server checks it, and says what is wrong in the same words as any other graph.
        review = AttributeReview.model_construct(
            entity=entity, property=property, value=value, verdict=verdict
        )
        return self._post(Attribute, "/attributes/review", review)
