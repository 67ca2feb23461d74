"""Copies the files and vectors that a snapshot of SQL lists, from stores that may be changing."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from aspectkg.batching import batches
from aspectkg.blobs import DERIVED, BlobStore, derived_folder
from aspectkg.errors import NotFoundError, UnavailableError
from aspectkg.interfaces import Metadata, VectorStore
from aspectkg.jobs import JobItem
from aspectkg.names import image_id
from aspectkg.objects import CROPS, InstanceStore
from aspectkg.trained import MODELS
from aspectkg.vectors import IMAGES, Space, Vectors
from aspectkg_pipeline.steps import current_tags

_BATCH = 500
_FILES_AT_ONCE = 8
_FAULTS = {
    "missing_file": "The source has lost its file.",
    "damaged_file": "Its file is damaged in the source.",
    "missing_vector": "The source has lost its vector.",
}


@dataclass(frozen=True)
class Stores:
    metadata: Metadata
    blobs: BlobStore
    vectors: VectorStore
    instances: InstanceStore


class Copied(BaseModel):
    entities: int = 0
    images: int = 0
    vectors: int = 0
    vanished: int = 0
    """Images that the source deleted after the snapshot."""
    problems: list[JobItem] = []


class Copy:
    """The target's metadata is the snapshot, which nobody else may see yet."""

    def __init__(self, source: Stores, target: Stores) -> None:
        self._source = source
        self._target = target
        self._pool = ThreadPoolExecutor(_FILES_AT_ONCE, "aspectkg-copy")
        self._spaces = target.metadata.spaces()
        self._purged_entities: set[str] = set()
        self._copied = Copied()

    def run(self, images: Iterable[str], on_progress: Callable[[Copied], None]) -> Copied:
        with self._pool:
            for batch in batches(images, _BATCH):
                self._copy_images(batch)
                on_progress(self._copied)
            for space in self._spaces.values():
                if space.name != IMAGES:
                    self._copy_space(space)
            self._copy_other_files()
        if not self._spaces.items() <= self._source.metadata.spaces().items():
            raise UnavailableError("The graph changed its model during the copy. Run it again.")
        return self._copied

    def _copy_images(self, ids: Sequence[str]) -> None:
        vectors: dict[str, Vectors] = {}
        faults = self._fetch(ids, vectors)
        # Rows are deleted first and written last. So an image that is still listed is either
        # lost, or was deleted and added again, which a second look tells apart.
        gone = {image for image in faults if not self._source.metadata.has_image(image)}
        if again := [image for image in faults if image not in gone]:
            for image, fault in self._fetch(again, vectors).items():
                item = JobItem(kind="image", item=image, status="problem", reason=fault)
                self._copied.problems.append(item.model_copy(update={"message": _FAULTS[fault]}))
        if gone:
            self._leave_out(sorted(gone))
        if kept := {image: vector for image, vector in vectors.items() if image not in gone}:
            self._store(self._spaces[IMAGES], kept, current_tags(self._target.metadata, list(kept)))
        self._copied.images += len(ids) - len(gone)

    def _fetch(self, ids: Sequence[str], vectors: dict[str, Vectors]) -> dict[str, str]:
        """Copies the files and adds to `vectors`. Returns the faults by image."""
        file_faults = self._pool.map(self._copy_image_file, ids)
        space = self._spaces[IMAGES]
        if space.collection in self._source.vectors.collections():
            vectors.update(self._source.vectors.get(space, ids))
        return {
            image: fault or "missing_vector"
            for image, fault in zip(ids, file_faults, strict=True)
            if fault or image not in vectors
        }

    def _copy_image_file(self, image: str) -> str | None:
        try:
            data = self._source.blobs.get_image(image)
        except NotFoundError:
            return "missing_file"
        if image_id(data) != image:
            return "damaged_file"
        self._target.blobs.put_image(data)
        return None

    def _leave_out(self, gone: Sequence[str]) -> None:
        blocked = self._source.metadata.blocked_images()
        for image in blocked.keys() & gone:
            self._purged_entities.update(self._target.metadata.take_down(image, blocked[image]))
        self._target.metadata.forget_images([image for image in gone if image not in blocked])
        self._target.blobs.delete_images(gone)
        self._copied.vanished += len(gone)

    def _copy_space(self, space: Space) -> None:
        if space.collection not in self._source.vectors.collections():
            return
        for batch in batches(self._source.vectors.entries(space), _BATCH):
            tags = dict(batch)
            if space.name == CROPS:  # Only those of the snapshot's instances.
                tags = {i.id: tags[i.id] for i in self._target.instances.find_instances(list(tags))}
            if vectors := self._source.vectors.get(space, list(tags)):
                self._store(space, vectors, tags)

    def _store(self, space: Space, vectors: dict[str, Vectors], tags: dict[str, list[str]]) -> None:
        self._target.vectors.upsert(space, list(vectors), np.stack(list(vectors.values())))
        self._target.vectors.set_tags(space, tags)
        self._copied.vectors += len(vectors)

    def _copy_other_files(self) -> None:
        entities = self._target.metadata.versions(None).keys()
        self._copied.entities = len(entities)
        # A profile holds the vectors of its entity's images, and a takedown must leave none.
        wanted = set(map(derived_folder, entities - self._purged_entities))
        profiles = (k for k in self._source.blobs.keys(DERIVED) if k.rpartition("/")[0] in wanted)
        for batch in batches(profiles, _BATCH):
            list(self._pool.map(self._copy_profile, batch))
        list(self._pool.map(self._copy_file, self._source.blobs.keys(MODELS)))

    def _copy_profile(self, key: str) -> None:
        with suppress(NotFoundError):  # It was replaced meanwhile, and can be made again.
            self._copy_file(key)

    def _copy_file(self, key: str) -> None:
        self._target.blobs.put(key, self._source.blobs.get(key))
