"""Classifying over HTTP: the bodies, and the client's method."""

from collections.abc import Sequence

from pydantic import BaseModel

from aspectkg.classifying import Classification, Described, Scheme
from aspectkg.classifying_api import Classifying
from aspectkg.errors import checked
from aspectkg.rest.wire import Caller, Request


class ClassifyRequest(Request):
    scheme: Scheme
    records: list[Described]


class ClassifyResponse(BaseModel):
    results: list[Classification]


class ClassifyingClient(Classifying, Caller):
    def classify_batch(self, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        request = checked(ClassifyRequest, scheme=scheme, records=list(records))
        return self._post(ClassifyResponse, "/classify", request).results
