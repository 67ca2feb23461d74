"""Checking the three stores against each other, and repairing them."""

from collections.abc import Iterable

from aspectkg.batching import batches
from aspectkg.blobs import DERIVED, derived_folder
from aspectkg.errors import DamagedVectorsError
from aspectkg.jobs import JobItem
from aspectkg.names import image_id
from aspectkg.objects import CROPS
from aspectkg.uploads import UPLOADS, upload_key
from aspectkg.vectors import IMAGES, Space
from aspectkg_pipeline.reembedding import (
    IDS_AT_ONCE,
    embed_listed,
    listed_images,
    unlisted,
    without_vector,
)
from aspectkg_pipeline.steps import Work, current_tags, sweep, tidy

_FINDINGS = {
    "missing_file": "Its file is missing. Repair drops it, and building its source brings it back.",
    "damaged_file": "Its file is damaged. Repair drops it, and building its source brings it back.",
    "unused": "Nothing uses it.",
    "stray_file": "A file that the graph does not list.",
    "stray_vector": "A vector that the graph does not list.",
    "missing_vector": "It has no vector, so no search finds it.",
    "missing_crop": "Its crop has no vector, so no search by appearance finds it.",
    "stale_tags": "Its vector's tags are out of date, so filters miss it.",
    "stray_collection": "Vectors of a model that the graph does not use.",
    "damaged_collection": "These vectors can't be opened.",
}


class Check:
    def __init__(self, work: Work, repair: bool) -> None:
        self._work = work
        self._services = work.services
        self._repair = repair

    def run(self) -> None:
        self._check_files()
        self._check_vectors()
        self._check_crops()
        if self._repair:
            self._drop_leftovers()
            tidy(self._services)

    def _drop_leftovers(self) -> None:
        """What belongs to no entity any more, and uploads that no build finished with."""
        wanted = set(map(derived_folder, self._services.metadata.versions(None)))
        blobs = self._services.blobs
        blobs.delete(key for key in blobs.keys(DERIVED) if key.rpartition("/")[0] not in wanted)
        uploads = set(blobs.keys(UPLOADS))
        blobs.delete(uploads - set(map(upload_key, self._services.jobs.uploads_in_use())))

    def _found(self, reason: str, items: Iterable[str], kind: str = "image") -> list[str]:
        """Reports findings, and returns those to repair."""
        found = sorted(items)
        shared = JobItem(
            kind=kind,
            item="",
            status="repaired" if self._repair else "problem",
            reason=reason,
            message=_FINDINGS[reason],
        )
        for some in batches(found, IDS_AT_ONCE):
            self._work.record([shared.model_copy(update={"item": item}) for item in some])
        return found if self._repair else []

    def _check_files(self) -> None:
        metadata, blobs = self._services.metadata, self._services.blobs
        missing, damaged = [], []
        for batch in listed_images(metadata):
            for image, data in blobs.get_images(batch):
                if data is None:
                    missing.append(image)
                elif image_id(data) != image:
                    damaged.append(image)
            self._work.record(checked=len(batch))
        unused = self._found("unused", metadata.image_ids(unused_only=True))
        strays = self._found("stray_file", unlisted(metadata, blobs.each_image_id()))
        lost = self._found("missing_file", missing) + self._found("damaged_file", damaged)
        if self._repair:
            metadata.forget_images(lost)
            metadata.add_chores("sweep", unused + strays)

    def _check_vectors(self) -> None:
        metadata, vectors = self._services.metadata, self._services.vectors
        spaces = metadata.spaces()
        unused = set(vectors.collections()) - {space.collection for space in spaces.values()}
        for collection in self._found("stray_collection", unused, "vectors"):
            vectors.drop(collection)
        if IMAGES not in spaces:
            return
        space = spaces[IMAGES]
        try:
            stored, strays, stale = self._read_tags(space)
        except DamagedVectorsError:
            stored, strays, stale = 0, [], []
            for collection in self._found("damaged_collection", [space.collection], "vectors"):
                vectors.drop(collection)
        if self._repair:
            sweep(self._services)
            stored, strays, stale = self._read_tags(space)
        if found := self._found("stray_vector", strays):
            vectors.delete(space, found)
        if stored < sum(map(len, listed_images(metadata))):
            for ids in listed_images(metadata):
                self._mend(without_vector(vectors, space, ids) if stored else ids)
        metadata.add_chores("retag", self._found("stale_tags", stale))

    def _mend(self, missing: list[str]) -> None:
        if self._repair and missing:
            failures = embed_listed(self._work, self._services.space(IMAGES), missing)
            missing = [image for image in missing if image not in failures]
        self._found("missing_vector", missing)

    def _check_crops(self) -> None:
        services, vectors = self._services, self._services.vectors
        stored: dict[str, list[str]] = {}
        if space := services.metadata.spaces().get(CROPS):
            try:
                stored = dict(vectors.entries(space))
            except DamagedVectorsError:
                for collection in self._found("damaged_collection", [space.collection], "vectors"):
                    vectors.drop(collection)
        listed = set(services.instances.instance_ids())
        strays = stored.keys() - listed - set(services.metadata.chores("uncrop", None).values())
        if (found := self._found("stray_vector", strays, "instance")) and space:
            vectors.delete(space, found)
        missing = (instance for instance in listed if not stored.get(instance))
        if lost := self._found("missing_crop", missing, "instance"):
            for some in batches(lost, IDS_AT_ONCE):
                services.instances.note_embedded(some, "")
            services.object_finder.fill_crops(self._work.job_id)

    def _read_tags(self, space: Space) -> tuple[int, list[str], list[str]]:
        """How many listed images have a vector, the other vectors, and those with wrong tags."""
        metadata = self._services.metadata
        total = 0
        strays: list[str] = []
        stale: set[str] = set()
        for batch in batches(self._services.vectors.entries(space), IDS_AT_ONCE):
            expected = current_tags(metadata, [image for image, _ in batch])
            total += len(batch)
            strays += unlisted(metadata, (image for image in expected if not expected[image]))
            stale.update(image for image, tags in batch if tags != expected[image])
        queued = metadata.chores("retag", None).values() if stale else ()
        return total - len(strays), strays, sorted(stale.difference(queued))
