"""Vectors on a Qdrant server: one collection for each space."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from aspectkg.batching import batches
from aspectkg.errors import AspectKGError, InvalidInputError, OutageError
from aspectkg.filters import TagFilter
from aspectkg.settings import MIB, Settings
from aspectkg.vectors import Hit, Space, Vectors
from aspectkg_retrieval.points import COLLECTION, ID, TAGS, by_tags, missing, oversampling, point_id

_POINTS_PER_REQUEST = 1000
_BYTES_PER_REQUEST = 16 * MIB  # Half of the server's default limit.
# At most, in JSON.
_BYTES_PER_NUMBER = 25
_BYTES_PER_CHARACTER = 6
# Through one leader, so that replicas apply the writes of several workers in one order.
_WRITE: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}
# `memory` replaces the older flags, which an older server still needs.
_ON_DISK: dict[str, Any] = {"memory": models.Memory.COLD, "on_disk": True}
_IN_MEMORY: dict[str, Any] = {"memory": models.Memory.PINNED, "always_ram": True}
_QUANTIZATIONS: dict[str, models.QuantizationConfig] = {
    "4bit": models.TurboQuantization(
        turbo=models.TurboQuantQuantizationConfig(bits=models.TurboQuantBitSize.BITS4, **_IN_MEMORY)
    ),
    "int8": models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, **_IN_MEMORY)
    ),
}
# A text lies far from every image, where Qdrant's default graph misses many of the nearest.
_GRAPH = models.HnswConfigDiff(m=32, ef_construct=200)


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except ResponseHandlingException as error:
        raise OutageError(f"Qdrant does not answer ({type(error.source).__name__}).") from error
    except QdrantException as error:
        raise OutageError("Qdrant asks for fewer requests.") from error
    except UnexpectedResponse as error:
        status = error.status_code or 500
        if status in (401, 403):
            raise AspectKGError("Qdrant refuses ASPECTKG_QDRANT_API_KEY.") from None
        if status >= 500 or status in (404, 408, 429):
            raise OutageError(f"Qdrant answered {status}.") from error
        raise AspectKGError(f"Qdrant refused a request. {error}") from error


def _require_applied(*results: models.UpdateResult) -> None:
    if any(result.status != models.UpdateStatus.COMPLETED for result in results):
        raise OutageError("Qdrant did not apply a write in time.")


def _size_of_retagging(group: tuple[tuple[str, ...], list[str]]) -> int:
    tags, ids = group
    return sum(_BYTES_PER_CHARACTER * (len(text) + 1) for text in (*tags, *ids))


class QdrantVectorStore:
    def __init__(self, client: QdrantClient, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._prefix = f"{settings.qdrant_prefix}_"

    @classmethod
    def connect(cls, settings: Settings) -> "QdrantVectorStore":
        """Makes no request."""
        url = settings.require("qdrant_url")
        if not url.startswith(("http://", "https://")):
            raise InvalidInputError("ASPECTKG_QDRANT_URL must be like http://host:6333.")
        client = QdrantClient(
            url=url,
            api_key=settings.qdrant_api_key.get_secret_value() or None,
            timeout=60,
            check_compatibility=False,
            verify=ssl.create_default_context(cafile=settings.tls_authority),
        )
        return cls(client, settings)

    @_failures()
    def upsert(self, space: Space, ids: Sequence[str], vectors: Vectors) -> None:
        name, dimensions = self._name(space), vectors.shape[1]
        self._prepare(name, dimensions)
        count = min(_POINTS_PER_REQUEST, _BYTES_PER_REQUEST // (_BYTES_PER_NUMBER * dimensions))
        for rows in batches(zip(ids, vectors, strict=True), count):
            points = models.Batch(
                ids=[point_id(own) for own, _ in rows],
                vectors=[vector.tolist() for _, vector in rows],
                payloads=[{ID: own, TAGS: []} for own, _ in rows],
            )
            _require_applied(self._client.upsert(name, points, **_WRITE))

    @_failures()
    def set_tags(self, space: Space, tags: Mapping[str, Sequence[str]]) -> None:
        if not self._exists(space):
            return
        for some in batches(tags, _POINTS_PER_REQUEST):
            alike = by_tags((own, tags[own]) for own in some)
            for groups in batches(alike.items(), len(some), _size_of_retagging, _BYTES_PER_REQUEST):
                # A list of points would fail on one that is missing; a filter passes over it.
                changes = [
                    models.SetPayloadOperation(
                        set_payload=models.SetPayload(
                            payload={TAGS: list(shared)},
                            filter=models.Filter(must=[models.HasIdCondition(has_id=[*points])]),
                        )
                    )
                    for shared, points in groups
                ]
                name = self._name(space)
                _require_applied(*self._client.batch_update_points(name, changes, **_WRITE))

    @_failures()
    def delete(self, space: Space, ids: Sequence[str]) -> None:
        if self._exists(space):
            for some in batches(map(point_id, ids), _POINTS_PER_REQUEST):
                points = models.PointIdsList(points=[*some])
                _require_applied(self._client.delete(self._name(space), points, **_WRITE))

    def search(self, space: Space, query: Vectors, wanted: TagFilter, limit: int) -> list[Hit]:
        conditions: list[models.Condition] = [
            models.FieldCondition(key=TAGS, match=models.MatchAny(any=list(group)))
            for group in wanted
        ]
        rescored = models.QuantizationSearchParams(rescore=True, oversampling=oversampling(limit))
        params = models.SearchParams(hnsw_ef=self._settings.qdrant_hnsw_ef, quantization=rescored)
        with self._reading(space) as name:
            found = self._client.query_points(
                name,
                query.tolist(),
                query_filter=models.Filter(must=conditions) if conditions else None,
                search_params=params,
                limit=limit,
                with_payload=[ID],
            )
        return [Hit(id=(point.payload or {})[ID], score=point.score) for point in found.points]

    def get(self, space: Space, ids: Sequence[str]) -> dict[str, Vectors]:
        with self._reading(space) as name:
            return {
                record.payload[ID]: np.array(record.vector, np.float32)
                for some in batches(map(point_id, ids), _POINTS_PER_REQUEST)
                for record in self._client.retrieve(name, some, [ID], with_vectors=True)
                if record.payload
            }

    def entries(self, space: Space) -> Iterator[tuple[str, list[str]]]:
        offset, name = None, self._name(space)
        with _failures():
            while self._exists(space):
                found, offset = self._client.scroll(name, limit=_POINTS_PER_REQUEST, offset=offset)
                yield from ((r.payload[ID], r.payload[TAGS]) for r in found if r.payload)
                if offset is None:
                    return

    @_failures()
    def collections(self) -> list[str]:
        """Only this graph's: others may share the server."""
        names = (found.name for found in self._client.get_collections().collections)
        ours = (name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))
        return sorted(filter(COLLECTION.fullmatch, ours))

    @_failures()
    def drop(self, collection: str) -> None:
        if collection in self.collections():
            self._client.delete_collection(self._prefix + collection)

    def close(self) -> None:
        self._client.close()

    def _name(self, space: Space) -> str:
        return self._prefix + space.collection

    def _exists(self, space: Space) -> bool:
        return self._client.collection_exists(self._name(space))

    @contextmanager
    def _reading(self, space: Space) -> Iterator[str]:
        with _failures():
            try:
                yield self._name(space)
            except (UnexpectedResponse, ValueError):  # The second is local mode's.
                if self._exists(space):
                    raise
                raise missing(space) from None

    def _prepare(self, name: str, dimensions: int) -> None:
        if not self._client.collection_exists(name):
            try:
                self._create(name, dimensions)
            except (UnexpectedResponse, ValueError):
                # Another replica may have been quicker.
                if not self._client.collection_exists(name):
                    raise
        # Before any point, or HNSW would lack links for filters. Its maker may have died since.
        if TAGS not in self._client.get_collection(name).payload_schema:
            keyword = models.PayloadSchemaType.KEYWORD
            _require_applied(self._client.create_payload_index(name, TAGS, keyword, **_WRITE))

    def _create(self, name: str, dimensions: int) -> None:
        quantized = _QUANTIZATIONS.get(self._settings.qdrant_quantization)
        self._client.create_collection(
            name,
            models.VectorParams(
                size=dimensions, distance=models.Distance.DOT, **(_ON_DISK if quantized else {})
            ),
            hnsw_config=_GRAPH,
            quantization_config=quantized,
            shard_number=self._settings.qdrant_shards,
            replication_factor=self._settings.qdrant_replicas,
            write_consistency_factor=(self._settings.qdrant_replicas + 1) // 2,
        )
