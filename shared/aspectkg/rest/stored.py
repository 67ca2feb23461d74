"""Stored vectors and text over HTTP: the bodies, and the client's methods."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from aspectkg.rest.wire import Caller, Request
from aspectkg.stored import EntityText, Stored, StoredVectors


class VectorsRequest(Request):
    image_ids: list[str]


class VectorsResponse(BaseModel):
    model: str
    image_ids: list[str]
    vectors: list[list[float]]


class StoredClient(Stored, Caller):
    def image_vectors(self, image_ids: Sequence[str]) -> StoredVectors:
        found = self._post(VectorsResponse, "/vectors", VectorsRequest(image_ids=list(image_ids)))
        return StoredVectors(found.model, found.image_ids, np.array(found.vectors, np.float32))

    def sections(self, entity: str) -> EntityText:
        return self._get(EntityText, "/sections", entity=entity)
