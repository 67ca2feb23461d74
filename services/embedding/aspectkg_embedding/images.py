"""Runs an image tower over any number of picture files, which Pillow decodes."""

from collections.abc import Sequence
from itertools import chain
from threading import BoundedSemaphore

import numpy as np
import torch

from aspectkg import pictures
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, ImageVectors, stacked
from aspectkg_embedding import hardware
from aspectkg_embedding.framing import Pixels
from aspectkg_embedding.towers import ImageTower, as_vectors, split_evenly

_QUERY_IMAGES = 6
_BATCH = 8
# A picture at the pixel limit takes hundreds of megabytes until it is framed.
_MAX_DECODERS = 8
# Decoding a picture at less than this many times the model's input moves its vector.
_OVERSAMPLING = 4


class ImageEncoder:
    """Each core decodes a batch and then encodes it, so one's decoding overlaps another's model."""

    calls_at_once = 1

    def __init__(self, tower: ImageTower, settings: Settings) -> None:
        self._tower = tower
        self._settings = settings
        self._streams, self._cores = hardware.streams()
        self._decoders = BoundedSemaphore(_MAX_DECODERS)

    def __call__(self, images: Sequence[bytes]) -> ImageVectors:
        if len(images) <= _QUERY_IMAGES:  # It runs on the caller's thread, and joins no queue.
            return self._encode(images)
        with hardware.working():
            parts = self._encode_bulk(images)
        outcomes = [outcome for part in parts for outcome in part.outcomes]
        return ImageVectors(outcomes, stacked([part.vectors for part in parts]))

    def _encode_bulk(self, images: Sequence[bytes]) -> list[ImageVectors]:
        room = -(-len(images) // self._cores)
        shares = [split_evenly(share, _BATCH) for share in split_evenly(images, room)]
        return list(self._streams.map(self._encode, chain(*shares)))

    @torch.inference_mode()
    def _encode(self, images: Sequence[bytes]) -> ImageVectors:
        results = [self._frame(data) for data in images]
        outcomes = [result if isinstance(result, ErrorInfo) else result[1] for result in results]
        if not (framed := [result[0] for result in results if not isinstance(result, ErrorInfo)]):
            return ImageVectors(outcomes, stacked([]))
        return ImageVectors(outcomes, as_vectors(self._tower(torch.from_numpy(np.stack(framed)))))

    def _frame(self, data: bytes) -> tuple[Pixels, ImageInfo] | ErrorInfo:
        framing = self._tower.framing
        min_side = _OVERSAMPLING * max(224, *framing.size)
        with self._decoders:
            try:
                # open_clip ignores RGB profiles. Applying one can move a vector below cosine 0.99.
                image, info = pictures.decode(data, self._settings, min_side, use_profile=False)
            except InvalidInputError as error:
                return error.info
            return framing.fit(image, info, exact=self._settings.precision == "fp32"), info
