"""Vectors in Qdrant Edge, Qdrant's engine inside this process: one shard for each space.

A search scans a 4-bit copy of the vectors, which every write keeps current, and then scores the
best exactly. There is no HNSW graph: it misses many of the images nearest to a text, which lies
far from them all, and Edge would hold up every query while it built one.
"""

import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qdrant_edge as qdrant

from aspectkg.batching import batches
from aspectkg.errors import AspectKGError, DamagedVectorsError
from aspectkg.filters import TagFilter
from aspectkg.vectors import Hit, Space, Vectors
from aspectkg_retrieval.points import (
    COLLECTION,
    ID,
    REMEDY,
    TAGS,
    by_tags,
    missing,
    oversampling,
    point_id,
)

SPLIT_AT = 50_000
SEGMENTS = 8
# Edge holds the GIL, so long work is done in steps, and queries pass between them.
_POINTS_PER_STEP = 500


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
        dimensions = vectors.shape[1]
        for rows in batches(zip(ids, vectors, strict=True), _POINTS_PER_STEP):
            points = [qdrant.Point(point_id(n), v.tolist(), {ID: n, TAGS: []}) for n, v in rows]
            with self._shard(space, create_with=dimensions) as shard:
                shard.update(qdrant.UpdateOperation.upsert_points(points))
        with self._shard(space, create_with=dimensions) as shard:
            shard.flush()
            held = shard.info()
            if held.points_count >= SPLIT_AT and held.segments_count < SEGMENTS:
                self._add_segment(space, dimensions)

    def set_tags(self, space: Space, tags: Mapping[str, Sequence[str]]) -> None:
        if space.collection not in self.collections():
            return
        for some in batches(tags, _POINTS_PER_STEP):
            with self._shard(space) as shard:
                stored = shard.retrieve(_points(some), with_payload=[ID], with_vector=False)
                names = (record.payload[ID] for record in stored if record.payload)
                for shared, points in by_tags((name, tags[name]) for name in names).items():
                    shard.update(qdrant.UpdateOperation.set_payload([*points], {TAGS: [*shared]}))
        with self._shard(space) as shard:
            shard.flush()

    def delete(self, space: Space, ids: Sequence[str]) -> None:
        if space.collection not in self.collections():
            return
        for some in batches(_points(ids), _POINTS_PER_STEP):
            with self._shard(space) as shard:
                # Deleting only marks a point, and a takedown must leave nothing of it on disk.
                held = shard.retrieve(some, with_payload=False, with_vector=True)
                blanks = [qdrant.PointVectors(r.id, np.zeros_like(r.vector).tolist()) for r in held]
                shard.update(qdrant.UpdateOperation.update_vectors(blanks))
                shard.update(qdrant.UpdateOperation.delete_points(some))
        with self._shard(space) as shard:
            shard.flush()

    def search(self, space: Space, query: Vectors, wanted: TagFilter, limit: int) -> list[Hit]:
        conditions: list[qdrant.ConditionType] = [
            qdrant.FieldCondition(TAGS, match=qdrant.MatchAny(list(group))) for group in wanted
        ]
        rescored = qdrant.QuantizationSearchParams(rescore=True, oversampling=oversampling(limit))
        request = qdrant.QueryRequest(
            limit=limit,
            query=qdrant.Query.Nearest(query.tolist()),
            filter=qdrant.Filter(must=conditions) if conditions else None,
            params=qdrant.SearchParams(quantization=rescored),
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
            request = qdrant.ScrollRequest(
                offset, _POINTS_PER_STEP, with_payload=True, with_vector=False
            )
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
            self._staged_shard(create_with).rename(path)
        return qdrant.EdgeShard.load(str(path))

    def _add_segment(self, space: Space, dimensions: int) -> None:
        """Edge scans each segment on its own core and writes to the smallest, but adds none.

        It finds new ones when it opens the shard, which is still quick at this size.
        """
        segments = self._folder / space.collection / "segments"
        (segment,) = self._staged_shard(dimensions).glob("segments/*")
        segment.rename(segments / segment.name)
        self._empty_staging()
        if len(list(segments.iterdir())) >= SEGMENTS:
            self._shards.pop(space.collection).close()

    def _staged_shard(self, dimensions: int) -> Path:
        staging = self._empty_staging()
        staging.mkdir(parents=True)
        config = qdrant.EdgeConfig(
            qdrant.EdgeVectorParams(dimensions, qdrant.Distance.Dot, memory=qdrant.Memory.Cold),
            quantization_config=qdrant.TurboQuantQuantizationConfig(
                bits=qdrant.TurboQuantBitSize.Bits4, memory=qdrant.Memory.Cold
            ),
            # Every write is flushed, and loading replays no log, so one would only double the disk.
            wal_enabled=False,
        )
        shard = qdrant.EdgeShard.create(str(staging), config)
        shard.update(
            qdrant.UpdateOperation.create_field_index(TAGS, qdrant.PayloadSchemaType.Keyword)
        )
        shard.flush()
        shard.close()
        return staging

    def _empty_staging(self) -> Path:
        """Shards come and go by a rename, so that a kill never leaves half of one."""
        staging = self._folder / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        return staging
