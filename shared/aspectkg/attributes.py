"""The values of a collection's records: the curator's, and those that were predicted."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

from aspectkg.classifying import Classification, Evidence, Scheme
from aspectkg.domain import Page, Verdict
from aspectkg.errors import checked
from aspectkg.job_api import Jobs, OnProgress
from aspectkg.jobs import Filling, Job, JobRequest
from aspectkg.mappings import FieldMapping, read_mapping
from aspectkg.sources import Source, absolute

ATTRIBUTES_PER_PAGE = 100
_ATTRIBUTES_PER_WALK = 5000

AttributeStatus = Literal["curator", "predicted", "accepted", "rejected"]


class Attribute(BaseModel):
    """One value of one property of a record."""

    entity_id: str
    entity_name: str
    collection: str
    record_id: str
    """The curator's own id."""
    property: str
    value: str
    uri: str
    """Its concept in the thesaurus, or empty."""
    stated: str
    """A curator's value as the file has it, before matching and rolling up."""
    status: AttributeStatus
    confidence: float | None
    """Of a prediction."""
    evidence: list[Evidence]
    guessed: bool
    decided_at: datetime | None


class AttributePage(Page):
    attributes: list[Attribute]
    total: int


class AttributeFilter(BaseModel):
    """What is empty lets everything through."""

    entity_id: str = ""
    collection: str = ""
    property: str = ""
    statuses: list[AttributeStatus] = []


class CollectionInfo(BaseModel):
    name: str
    records: int
    properties: list[str]


class CollectionList(BaseModel):
    collections: list[CollectionInfo]


class Hole(BaseModel):
    """A record that has neither a curator's nor an accepted value of some property."""

    entity_id: str
    texts: list[str]
    image_ids: list[str]


class AttributeStore(Protocol):
    """The curator's values are stored with their articles."""

    def collection_list(self) -> CollectionList: ...

    def attribute_page(self, wanted: AttributeFilter, limit: int, offset: int) -> AttributePage: ...

    def holes(self, collection: str, property: str, after: str, limit: int) -> list[Hole]:
        """In order of id, in one collection or, without one, in all."""

    def put_predictions(self, property: str, found: Mapping[str, Classification]) -> int:
        """Replaces the undecided predictions of these entities. Returns how many it stored."""

    def decide_attribute(
        self, entity_id: str, property: str, value: str, verdict: Verdict | None
    ) -> Attribute: ...


class Collections(Jobs):
    """The part of `Graph` that knows collections and their records' values."""

    @abstractmethod
    def collections(self) -> CollectionList:
        """Each collection, with its number of records and the properties that have a value."""

    @abstractmethod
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
        """The values of one record or of all, by record and property, the most confident first."""

    @abstractmethod
    def review_attribute(
        self, entity: str, property: str, value: str, verdict: Verdict | None
    ) -> Attribute:
        """Accepts or rejects a prediction, named by its value or URI. No verdict undoes that."""

    def load(
        self,
        sources: Source | Iterable[Source],
        mapping: FieldMapping | Source,
        *,
        thesaurus: Source | None = None,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Adds or updates a collection's records. `mapping` can be a TOML file."""
        request = JobRequest(
            kind="build",
            sources=absolute(sources),
            mapping=read_mapping(Path(mapping))
            if isinstance(mapping, str | os.PathLike)
            else mapping,
            thesaurus=absolute(thesaurus or "")[0],
        )
        return self._run(request, on_progress)

    def fill(
        self,
        property: str,
        scheme: Scheme,
        *,
        collection: str | None = None,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Stores predictions for the records that have no value of a property."""
        filling = checked(Filling, property=property, scheme=scheme, collection=collection or "")
        return self._run(JobRequest(kind="fill", filling=filling), on_progress)

    def iter_attributes(
        self,
        entity: str | None = None,
        *,
        statuses: Sequence[AttributeStatus] = (),
        property: str | None = None,
        collection: str | None = None,
    ) -> Iterator[Attribute]:
        offset: int | None = 0
        while offset is not None:
            page = self.attributes(
                entity,
                statuses=statuses,
                property=property,
                collection=collection,
                limit=_ATTRIBUTES_PER_WALK,
                offset=offset,
            )
            yield from page.attributes
            offset = page.next_offset
