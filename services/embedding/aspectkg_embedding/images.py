"""Runs an image tower on a CPU, over any number of picture files."""

from collections.abc import Sequence
from threading import BoundedSemaphore

import numpy as np
import torch

from aspectkg import pictures
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, ImageVectors
from aspectkg_embedding import hardware
from aspectkg_embedding.framing import Pixels
from aspectkg_embedding.towers import ImageTower, as_vectors

_IMAGE_BATCH = 6
# A picture at the pixel limit takes hundreds of megabytes until it is framed.
_MAX_DECODERS = 8
# Decoding a picture at less than this many times the model's input moves its vector.
_OVERSAMPLING = 4


class ImageEncoder:
    """Each core decodes a batch and then encodes it, so one's decoding overlaps another's model."""

    def __init__(self, tower: ImageTower, settings: Settings) -> None:
        self._tower = tower
        self._settings = settings
        self._streams, self._cores = hardware.streams()
        self._decoders = BoundedSemaphore(_MAX_DECODERS)

    def __call__(self, images: Sequence[bytes]) -> ImageVectors:
        if len(images) <= _IMAGE_BATCH:  # A query runs on the caller's thread, and joins no queue.
            return self._encode(images)
        rounds = -(-len(images) // (_IMAGE_BATCH * self._cores))
        size = -(-len(images) // (rounds * self._cores))
        batches = [images[start : start + size] for start in range(0, len(images), size)]
        with hardware.working():
            parts = list(self._streams.map(self._encode, batches))
        return ImageVectors(
            [outcome for part in parts for outcome in part.outcomes],
            np.concatenate([part.vectors for part in parts]),
        )

    def _encode(self, images: Sequence[bytes]) -> ImageVectors:
        outcomes: list[ImageInfo | ErrorInfo] = []
        framed = []
        for data in images:
            try:
                pixels, info = self._frame(data)
            except InvalidInputError as error:
                outcomes.append(error.info)
            else:
                outcomes.append(info)
                framed.append(pixels)
        if not framed:
            return ImageVectors(outcomes, np.empty((0, self._tower.dimensions), np.float32))
        with torch.inference_mode():
            return ImageVectors(
                outcomes, as_vectors(self._tower(torch.from_numpy(np.stack(framed))))
            )

    def _frame(self, data: bytes) -> tuple[Pixels, ImageInfo]:
        framing = self._tower.framing
        min_side = _OVERSAMPLING * max(224, *framing.size)
        with self._decoders:
            # open_clip ignores RGB profiles, and applying one can move a vector below cosine 0.99.
            image, info = pictures.decode(data, self._settings, min_side, use_profile=False)
            return framing.fit(image, info), info
