"""The `ObjectFinder` interface. Rows are written first and crops after, so a job can be resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aspectkg.batching import BYTES_PER_CALL, batches
from aspectkg.blobs import BlobStore
from aspectkg.detecting import Detector
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.formats.coco import Annotation
from aspectkg.interfaces import Embedder, JobStore, Metadata, VectorStore, require_model
from aspectkg.jobs import JobCounts, JobItem, JobRequest, Report
from aspectkg.objects import CONFIDENT, CROPS, ImageObjects, Instance, InstanceStore, crop_tags
from aspectkg.settings import Settings
from aspectkg.uploads import with_files
from aspectkg.vectors import IMAGES, Space
from aspectkg_enrichment.objects import evaluation, importing
from aspectkg_enrichment.objects.found import IMAGES_PER_STEP, instances_of, problem

_IMPORTS_PER_STEP = 100


@dataclass(frozen=True)
class ObjectService:
    detector: Detector
    embedder: Embedder
    metadata: Metadata
    store: InstanceStore
    vectors: VectorStore
    jobs: JobStore
    blobs: BlobStore
    settings: Settings

    def enrich(self, job_id: str, request: JobRequest) -> None:
        space = self._space()
        self.fill_crops(job_id)
        find = self._imported if request.sources or request.upload else self._detected
        for found in find(job_id, request):
            self.store.put_objects(found)
            self._embed(job_id, space, found)
            instances = sum(len(image.instances) for image in found)
            self.jobs.record(job_id, counts=JobCounts(examined=len(found), instances=instances))

    def _detected(self, job_id: str, request: JobRequest) -> Iterator[list[ImageObjects]]:
        model = self.detector.detector()
        least = CONFIDENT if request.min_confidence is None else request.min_confidence
        due = self.metadata.image_ids() if request.refresh else self.store.undetected(model, least)
        if request.entities:
            own = {image.id for e in request.entities for image in self.metadata.entity_images(e)}
            due = [image for image in due if image in own]
        files = self._files(job_id, due)
        for batch in batches(files, IMAGES_PER_STEP, lambda file: len(file[1]), BYTES_PER_CALL):
            outcomes = self.detector.detect([data for _, data in batch], least)
            found = []
            for (image, _), outcome in zip(batch, outcomes, strict=True):
                if isinstance(outcome, ErrorInfo):
                    self.jobs.record(job_id, [problem(image, outcome.message)])
                    continue
                found.append(
                    ImageObjects(
                        image_id=image,
                        width=outcome.image.width,
                        height=outcome.image.height,
                        source=model,
                        min_confidence=least,
                        instances=instances_of(image, map(Annotation, outcome.detections)),
                    )
                )
            yield found

    def _imported(self, job_id: str, request: JobRequest) -> Iterator[list[ImageObjects]]:
        with with_files(self.blobs, request) as local:
            found, problems = importing.match(local, self.store, self.settings)
        for some in batches(problems, 1000):
            self.jobs.record(job_id, some)
        if not found:
            cause = f" {problems[0].item}: {problems[0].message}" if problems else ""
            raise InvalidInputError(f"Nothing could be imported.{cause}")
        yield from batches(found, _IMPORTS_PER_STEP, _mask_bytes, BYTES_PER_CALL)

    def _files(self, job_id: str, images: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for image, data in self.blobs.get_images(images):
            if data is not None:
                yield image, data
            elif self.metadata.has_image(image):
                self.jobs.record(job_id, [problem(image, "Its file is missing.")])

    def _space(self) -> Space:
        model = self.embedder.models()[IMAGES]
        require_model(self.metadata.spaces().get(IMAGES), model)
        return Space(name=CROPS, model=model)

    def fill_crops(self, job_id: str) -> None:
        old, new = self.metadata.spaces().get(CROPS), self._space()
        for some in batches(self.store.unembedded(new.collection), IMAGES_PER_STEP):
            self._embed(job_id, new, self.store.objects_of(some))
        if old and old != new:
            self.metadata.set_space(new)
            self.vectors.drop(old.collection)

    def _embed(self, job_id: str, space: Space, found: Sequence[ImageObjects]) -> None:
        waiting = {image.image_id: image.instances for image in found if image.instances}
        done: list[Instance] = []
        blocks = []
        for image, data in self._files(job_id, list(waiting)):
            try:
                blocks.append(self.detector.embed_crops(data, [i.box for i in waiting[image]]))
                done += waiting[image]
            except InvalidInputError as error:
                self.jobs.record(job_id, [problem(image, str(error))])
            self.jobs.record(job_id)  # A cancelled job stops here.
        if not done:
            return
        if CROPS not in self.metadata.spaces():
            self.metadata.set_space(space)
        ids = [instance.id for instance in done]
        self.vectors.upsert(space, ids, np.concatenate(blocks))
        self.vectors.set_tags(space, crop_tags(done))
        self.store.note_embedded(ids, space.collection)
        # An image may have been taken down meanwhile.
        if gone := set(ids) - {instance.id for instance in self.store.find_instances(ids)}:
            self.vectors.delete(space, sorted(gone))

    def study(self, job_id: str, request: JobRequest) -> Report:
        def record(items: Sequence[JobItem], examples: int) -> None:
            self.jobs.record(job_id, items, JobCounts(examples=examples))

        with with_files(self.blobs, request) as local:
            return evaluation.evaluate(local, self.detector, self.settings, record)


def _mask_bytes(image: ImageObjects) -> int:
    return sum(len(instance.mask.counts) for instance in image.instances if instance.mask)
