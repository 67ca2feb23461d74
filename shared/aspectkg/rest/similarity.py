"""Comparing images over HTTP: the bodies, and the client's methods."""

from collections.abc import Sequence

from aspectkg.errors import checked
from aspectkg.rest.wire import Caller, EmbedRequest, EmbedResponse, Request
from aspectkg.similarity import (
    SIMILAR_IMAGES,
    Comparing,
    Comparison,
    Measure,
    PropertyCounts,
    SimilarPage,
)
from aspectkg.vectors import ImageVectors


class PairRequest(Request):
    first: bytes
    second: bytes
    """Image files, in base64."""
    measure: Measure = "concepts"


class SignaturesRequest(EmbedRequest):
    measure: Measure = "concepts"


class PropertiesRequest(Request):
    contact: str = ""


class ComparingClient(Comparing, Caller):
    def similarity(self, first: bytes, second: bytes, measure: Measure = "concepts") -> Comparison:
        request = checked(PairRequest, first=first, second=second, measure=measure)
        return self._post(Comparison, "/similarity", request)

    def signatures(self, images: Sequence[bytes], measure: Measure = "concepts") -> ImageVectors:
        request = checked(SignaturesRequest, images=list(images), measure=measure)
        return self._post(EmbedResponse, "/similarity/signatures", request).to_vectors()

    def similar(
        self, image_id: str, *, limit: int = SIMILAR_IMAGES, offset: int = 0
    ) -> SimilarPage:
        return self._get(SimilarPage, "/similar", image_id=image_id, limit=limit, offset=offset)

    def fetch_properties(self, contact: str = "") -> PropertyCounts:
        request = checked(PropertiesRequest, contact=contact)
        return self._post(PropertyCounts, "/similarity/properties", request)
