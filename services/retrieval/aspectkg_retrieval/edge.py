"""Vectors in Qdrant Edge, Qdrant's engine inside this process: one shard for each space."""

import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qdrant_edge as qdrant

from aspectkg.errors import AspectKGError, DamagedVectorsError
from aspectkg.filters import TagFilter
from aspectkg.vectors import Hit, Space, Vectors
from aspectkg_retrieval.points import COLLECTION, ID, REMEDY, TAGS, missing, point_id


def _points(ids: Iterable[str]) -> "list[qdrant.PointId]":
    return [point_id(name) for name in ids]


class EdgeVectorStore:
    def __init__(self, folder: Path, claim: Callable[[], None]) -> None:
        """`claim` makes this process the owner: a second opener would break the first's flush."""
        self._folder = folder
        self._claim = claim
        self._shards: dict[str, qdrant.EdgeShard] = {}
        self._lock = threading.RLock()

    def upsert(self, space: Space, ids: Sequence[str], vectors: Vectors) -> None:
        points = [
            qdrant.Point(point, vector, {ID: name, TAGS: []})
            for point, name, vector in zip(_points(ids), ids, vectors.tolist(), strict=True)
        ]
        with self._shard(space, create_with=vectors.shape[1]) as shard:
            shard.update(qdrant.UpdateOperation.upsert_points(points))
            shard.flush()

    def set_tags(self, space: Space, tags: Mapping[str, Sequence[str]]) -> None:
        if space.collection not in self.collections():
            return
        with self._shard(space) as shard:
            for record in shard.retrieve(_points(tags), with_payload=[ID], with_vector=False):
                payload = {TAGS: list(tags[(record.payload or {})[ID]])}
                shard.update(qdrant.UpdateOperation.set_payload([record.id], payload))
            shard.flush()

    def delete(self, space: Space, ids: Sequence[str]) -> None:
        if space.collection not in self.collections():
            return
        with self._shard(space) as shard:
            # Deleting only marks a point, and a takedown must leave nothing of it on disk.
            stored = shard.retrieve(_points(ids), with_payload=False, with_vector=True)
            blanks = [qdrant.PointVectors(r.id, np.zeros_like(r.vector).tolist()) for r in stored]
            shard.update(qdrant.UpdateOperation.update_vectors(blanks))
            shard.update(qdrant.UpdateOperation.delete_points(_points(ids)))
            shard.flush()

    def search(self, space: Space, query: Vectors, wanted: TagFilter, limit: int) -> list[Hit]:
        conditions: list[qdrant.ConditionType] = [
            qdrant.FieldCondition(TAGS, match=qdrant.MatchAny(list(group))) for group in wanted
        ]
        request = qdrant.QueryRequest(
            limit=limit,
            query=qdrant.Query.Nearest(query.tolist()),
            filter=qdrant.Filter(must=conditions) if conditions else None,
            with_payload=[ID],
        )
        with self._shard(space) as shard:
            found = shard.query(request)
        return [Hit(id=(point.payload or {})[ID], score=point.score) for point in found]

    def get(self, space: Space, ids: Sequence[str]) -> dict[str, Vectors]:
        with self._shard(space) as shard:
            records = shard.retrieve(_points(ids), with_payload=[ID], with_vector=True)
        return {r.payload[ID]: np.array(r.vector, np.float32) for r in records if r.payload}

    def entries(self, space: Space) -> Iterator[tuple[str, list[str]]]:
        offset = None
        while space.collection in self.collections():
            request = qdrant.ScrollRequest(offset, 2000, with_payload=True, with_vector=False)
            with self._shard(space) as shard:
                records, offset = shard.scroll(request)
            yield from ((r.payload[ID], r.payload[TAGS]) for r in records if r.payload)
            if offset is None:
                return

    def collections(self) -> list[str]:
        return sorted(p.name for p in self._folder.glob("*") if COLLECTION.fullmatch(p.name))

    def drop(self, collection: str) -> None:
        self._claim()
        with self._lock:
            if shard := self._shards.pop(collection, None):
                shard.close()
            if collection in self.collections():
                shutil.rmtree((self._folder / collection).rename(self._empty_staging()))

    def close(self) -> None:
        with self._lock:
            while self._shards:
                self._shards.popitem()[1].close()

    @contextmanager
    def _shard(self, space: Space, create_with: int | None = None) -> Iterator[qdrant.EdgeShard]:
        self._claim()
        with self._lock:
            try:
                if space.collection not in self._shards:
                    self._shards[space.collection] = self._open(space, create_with)
                yield self._shards[space.collection]
            except AspectKGError:
                raise
            except Exception as error:  # Edge raises nothing narrower.
                raise DamagedVectorsError(
                    f"The vectors of {space.name} can't be used: {error}. {REMEDY}"
                ) from error

    def _open(self, space: Space, create_with: int | None) -> qdrant.EdgeShard:
        path = self._folder / space.collection
        if not path.exists():
            if create_with is None:
                raise missing(space)
            self._create(path, create_with)
        return qdrant.EdgeShard.load(str(path))

    def _create(self, path: Path, dimensions: int) -> None:
        staging = self._empty_staging()
        staging.mkdir(parents=True)
        # Every write is flushed, and loading replays no log, so one would only double the disk.
        config = qdrant.EdgeConfig(
            vectors=qdrant.EdgeVectorParams(dimensions, qdrant.Distance.Dot), wal_enabled=False
        )
        shard = qdrant.EdgeShard.create(str(staging), config)
        shard.update(
            qdrant.UpdateOperation.create_field_index(TAGS, qdrant.PayloadSchemaType.Keyword)
        )
        shard.flush()
        shard.close()
        staging.rename(path)

    def _empty_staging(self) -> Path:
        """Shards come and go by a rename, so that a kill never leaves half of one."""
        staging = self._folder / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        return staging
