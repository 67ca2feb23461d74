"""Checking the three stores against each other, repairing them, and changing the model."""

from collections.abc import Iterable

from aspectkg.batching import IMAGES_PER_CALL, batches
from aspectkg.blobs import DERIVED, derived_folder
from aspectkg.errors import DamagedVectorsError, ErrorInfo
from aspectkg.jobs import JobItem
from aspectkg.names import image_id
from aspectkg.objects import CROPS
from aspectkg.uploads import UPLOADS, upload_key
from aspectkg.vectors import IMAGES, Space
from aspectkg_pipeline.steps import Work, current_tags, embed, sweep

_BATCH = 1000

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
        for some in batches(found, _BATCH):
            self._work.record([shared.model_copy(update={"item": item}) for item in some])
        return found if self._repair else []

    def _check_files(self) -> None:
        metadata, blobs = self._services.metadata, self._services.blobs
        listed = metadata.image_ids()
        missing, damaged = [], []
        for batch in batches(listed, _BATCH):
            for image, data in blobs.get_images(batch):
                if data is None:
                    missing.append(image)
                elif image_id(data) != image:
                    damaged.append(image)
            self._work.record(checked=len(batch))
        unused = self._found("unused", metadata.image_ids(unused_only=True))
        strays = self._found("stray_file", set(blobs.image_ids()) - set(listed))
        lost = self._found("missing_file", missing) + self._found("damaged_file", damaged)
        if self._repair:
            metadata.forget_images(lost)
            metadata.add_chores("sweep", unused + strays)

    def _check_vectors(self) -> None:
        metadata, vectors = self._services.metadata, self._services.vectors
        spaces = metadata.spaces()
        strays = set(vectors.collections()) - {space.collection for space in spaces.values()}
        for collection in self._found("stray_collection", strays, "vectors"):
            vectors.drop(collection)
        if IMAGES not in spaces:
            return
        space = spaces[IMAGES]
        try:
            stored, stale = self._read_tags(space)
        except DamagedVectorsError:
            stored, stale = set(), []
            for collection in self._found("damaged_collection", [space.collection], "vectors"):
                vectors.drop(collection)
        if self._repair:
            sweep(self._services)
            stored, stale = self._read_tags(space)
        listed = set(metadata.image_ids())
        if unlisted := self._found("stray_vector", stored - listed):
            vectors.delete(space, unlisted)
        missing = listed - stored
        if self._repair and missing:
            missing -= _fill(self._work, self._services.space(IMAGES), missing).keys()
        self._found("missing_vector", missing)
        metadata.add_chores("retag", self._found("stale_tags", stale))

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
        if (unlisted := self._found("stray_vector", strays, "instance")) and space:
            vectors.delete(space, unlisted)
        missing = (instance for instance in listed if not stored.get(instance))
        if lost := self._found("missing_crop", missing, "instance"):
            for some in batches(lost, _BATCH):
                services.instances.note_embedded(some, "")
            services.object_finder.fill_crops(self._work.job_id)

    def _read_tags(self, space: Space) -> tuple[set[str], list[str]]:
        """Every id in the space, and those whose tags are wrong and not about to be rewritten."""
        stored: set[str] = set()
        stale: list[str] = []
        for batch in batches(self._services.vectors.entries(space), _BATCH):
            expected = current_tags(self._services.metadata, [image for image, _ in batch])
            stored.update(expected)
            stale += [image for image, tags in batch if tags != expected[image]]
        queued = self._services.metadata.chores("retag", None)
        return stored, sorted(set(stale) - set(queued.values()))


def _fill(work: Work, space: Space, ids: Iterable[str]) -> dict[str, ErrorInfo]:
    """Embeds images that the graph already lists, and reports those that can't be."""
    wanted = sorted(ids)
    failures = embed(work, space, wanted)
    work.record(
        [
            JobItem(kind="image", item=image, status="problem", reason="broken", message=e.message)
            for image, e in failures.items()
        ]
    )
    return failures


def reembed(work: Work) -> None:
    """Fills a new space beside the old, which answers until one row changes the graph over."""
    metadata, vectors = work.services.metadata, work.services.vectors
    old = metadata.spaces().get(IMAGES)
    new = Space(name=IMAGES, model=work.services.embedder.models()[IMAGES])
    listed = set(metadata.image_ids())
    # An interrupted run has left its vectors there.
    stored = {image for image, _ in vectors.entries(new)}
    vectors.delete(new, sorted(stored - listed))
    if work.helpers:
        at_once = IMAGES_PER_CALL * work.services.settings.batches_in_flight
        for some in batches(sorted(listed - stored), at_once):
            work.helpers.wait(work.helpers.start(new, some))
        stored = {image for image, _ in vectors.entries(new)}
    _fill(work, new, listed - stored)
    if old and old != new:
        metadata.add_chores("retag", sorted(listed & stored))
        metadata.set_space(new)
        vectors.drop(old.collection)
