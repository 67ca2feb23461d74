"""The detector. Nothing here imports torch until a model is needed."""

import hashlib
import io
import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import BoundedSemaphore, Lock
from typing import TYPE_CHECKING

import numpy as np

from aspectkg import context, pictures
from aspectkg.batching import batches
from aspectkg.blobs import BlobStore
from aspectkg.detecting import Box, Detected
from aspectkg.errors import ErrorInfo, InvalidInputError, ModelError, OverloadedError, needs_extra
from aspectkg.interfaces import Embedder, JobStore, Metadata
from aspectkg.jobs import JobRequest, Report
from aspectkg.settings import Settings
from aspectkg.trained import MODELS, Adopted
from aspectkg.uploads import with_files
from aspectkg.vectors import Vectors
from aspectkg_embedding.service import OnDemand

if TYPE_CHECKING:
    from PIL.Image import Image

    from aspectkg_embedding.objects.finding import Finder

_TASK, _SUFFIX = "objects", "safetensors"
# Each waiting call holds one of the server's threads, and queries need the rest.
_MOST_CALLS = 8
# A picture takes several hundred megabytes while it is in the model.
_MOST_PICTURES_AT_ONCE = 16
_CROPS_PER_CALL = 32
_CROP_SIDE = 448


@dataclass(frozen=True)
class Stores:
    """Of the graph whose trained model is used."""

    metadata: Metadata
    jobs: JobStore
    blobs: BlobStore


class DetectorService:
    """Implements `aspectkg.detecting.Detector`. Any number of threads may call it."""

    def __init__(
        self, embedder: Embedder, settings: Settings, stores: Stores | None = None
    ) -> None:
        self._embedder = embedder
        self._settings = settings
        self._stores = stores
        self._adopted = stores and Adopted(
            stores.metadata, stores.blobs, _TASK, settings.detection_model, lambda data: data
        )
        self._model = lru_cache(1)(
            lambda name: OnDemand(settings, "detection_model", partial(self._load, name))
        )
        self._choosing = Lock()
        self._streams = OnDemand(settings, "detection_model", _start_streams)
        self._room = BoundedSemaphore(_MOST_CALLS)
        self._training = Lock()

    def detector(self) -> str:
        if self._adopted and (key := self._adopted.key()):
            return key
        if (file := Path(self._settings.detection_model)).is_file():
            return f"{file.name} {_digest(file, file.stat().st_mtime_ns)}"
        return self._settings.detection_model

    def detect(self, images: Sequence[bytes], min_confidence: float) -> list[Detected | ErrorInfo]:
        if not 0 <= min_confidence <= 1:
            raise InvalidInputError("The least confidence must be from 0 to 1.")
        if not images:
            return []
        with self._admitted():
            finder = self._finder()
            from aspectkg_embedding import hardware
            from aspectkg_embedding.objects.finding import detect_one

            def one(data: bytes) -> Detected | ErrorInfo:
                return detect_one(finder, data, min_confidence, self._settings)

            streams, cores = self._streams.get()
            with hardware.working() as alone:
                if alone and len(images) == 1:  # It may have every core.
                    return [one(images[0])]
                # A few at a time, so that calls take turns and an abandoned one stops.
                window: deque[Future[Detected | ErrorInfo]] = deque()
                outcomes = []
                for data in images:
                    if len(window) > min(cores, _MOST_PICTURES_AT_ONCE):
                        outcomes.append(window.popleft().result())
                    context.current().seconds_left()
                    window.append(streams.submit(one, data))
                return outcomes + [future.result() for future in window]

    def embed_crops(self, image: bytes, boxes: Sequence[Box]) -> Vectors:
        if not boxes:
            return np.empty((0, 0), np.float32)
        with self._admitted():
            picture, _ = pictures.decode(image, self._settings, use_profile=False)
            parts = [
                self._embedder.embed_images([_crop(picture, box) for box in some])
                for some in batches(boxes, _CROPS_PER_CALL)
            ]
        for outcome in (outcome for part in parts for outcome in part.outcomes):
            if isinstance(outcome, ErrorInfo):
                raise outcome.to_exception()
        return np.concatenate([part.vectors for part in parts])

    def study(self, job_id: str, request: JobRequest) -> Report:
        if not (self._stores and self._adopted):
            raise InvalidInputError("To train, the embedding service needs ASPECTKG_BLOB_URL.")
        if not self._training.acquire(blocking=False):
            raise OverloadedError("Another detector is being trained. Try again.")
        try:
            with needs_extra("models"):
                from aspectkg_embedding.objects.training import Training

            record = partial(self._stores.jobs.record, job_id)
            with with_files(self._stores.blobs, request) as local:
                data, report = Training(local, self._settings, record).run(self._finder())
        finally:
            self._training.release()
        record()  # A cancelled job keeps nothing.
        key = (self._adopted.adopt if report.adopted else self._adopted.keep)(data, _SUFFIX)
        report.notes.append(f"To use it whether or not it won: ASPECTKG_DETECTION_MODEL={key}")
        return report.model_copy(update={"model": {"file": key}})

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        if not self._room.acquire(blocking=False):
            raise OverloadedError("Too many pictures are waiting for the detector. Try again.")
        try:
            yield
        finally:
            self._room.release()

    def _finder(self) -> "Finder":
        identity = self.detector()
        with self._choosing:
            model = self._model(identity)
        return model.get()

    def _load(self, identity: str) -> "Finder":
        from aspectkg_embedding import hardware

        chosen, name = hardware.choose(self._settings), self._settings.detection_model
        if (
            self._stores
            and identity.startswith(f"{MODELS}/{_TASK}-")
            and not Path(identity).exists()
        ):
            data = self._stores.blobs.get(identity)
        elif Path(name).is_file():
            data = Path(name).read_bytes()
        elif name.endswith(_SUFFIX):
            raise ModelError(f"ASPECTKG_DETECTION_MODEL names {name!r}, which is not there.")
        else:
            from aspectkg_embedding.objects import pretrained

            return pretrained.load(name, chosen)
        from aspectkg_embedding.objects import mask_rcnn

        return mask_rcnn.from_bytes(data, chosen.device)


def _start_streams() -> tuple[ThreadPoolExecutor, int]:
    from aspectkg_embedding import hardware

    return hardware.streams()


@lru_cache(1)
def _digest(file: Path, _changed: int) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]


def _crop(picture: "Image", box: Box) -> bytes:
    """Padded to a square, since the image model would cut the ends off a long object."""
    from PIL import ImageOps

    if not all(map(math.isfinite, (box.x + box.width, box.y + box.height))):
        raise InvalidInputError("A box must be given in finite numbers.")
    left = min(max(math.floor(box.x), 0), picture.width - 1)
    top = min(max(math.floor(box.y), 0), picture.height - 1)
    right = max(min(math.ceil(box.x + box.width), picture.width), left + 1)
    bottom = max(min(math.ceil(box.y + box.height), picture.height), top + 1)
    crop = picture.crop((left, top, right, bottom))
    crop.thumbnail((_CROP_SIDE, _CROP_SIDE))
    file = io.BytesIO()
    ImageOps.pad(crop, (max(crop.size),) * 2, color="grey").save(file, "BMP")
    return file.getvalue()
