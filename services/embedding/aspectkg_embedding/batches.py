"""Runs a tower over any number of inputs, in batches of bounded size."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from threading import BoundedSemaphore
from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag, normalize

from aspectkg import pictures
from aspectkg.errors import ErrorInfo, InvalidInputError, ModelError
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, ImageVectors, Vectors
from aspectkg_embedding import hardware
from aspectkg_embedding.framing import Pixels
from aspectkg_embedding.towers import Chunk, ImageTower, SentenceTower, TextTower, pack, token_ids

_IMAGE_BATCH = 6
_TEXT_BATCH = 64
_BATCH_TOKENS = 640
_QUERY_BATCHES = 2
# A picture at the pixel limit takes hundreds of megabytes until it is framed.
_MAX_DECODERS = 8
# Decoding a picture at less than this many times the model's input moves its vector.
_OVERSAMPLING = 4


_Encode = Callable[[slice], Vectors]
_Schedule = Callable[[_Encode, list[slice]], Iterable[Vectors]]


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
            return ImageVectors(outcomes, _unit(self._tower(torch.from_numpy(np.stack(framed)))))

    def _frame(self, data: bytes) -> tuple[Pixels, ImageInfo]:
        framing = self._tower.framing
        min_side = _OVERSAMPLING * max(224, *framing.size)
        with self._decoders:
            # open_clip ignores RGB profiles, and applying one can move a vector below cosine 0.99.
            image, info = pictures.decode(data, self._settings, min_side, use_profile=False)
            return framing.fit(image, info), info


class SentenceEncoder:
    """Bulk work is shared among the cores. A query never queues behind it."""

    def __init__(self, tower: SentenceTower[Any]) -> None:
        self._tower = tower
        self._bulk, _ = hardware.streams()
        self._queries, _ = hardware.streams()

    def passages(self, texts: Sequence[str]) -> Vectors:
        return encode_texts(self._tower, [_well_formed(text) for text in texts], self._schedule)

    def _schedule(self, encode: _Encode, batches: list[slice]) -> list[Vectors]:
        with hardware.working() as alone:
            if len(batches) > _QUERY_BATCHES:
                return list(self._bulk.map(encode, batches))
            # Spread over cores that are busy, each step would wait for the slowest of them.
            return list((map if alone else self._queries.map)(encode, batches))

    @torch.inference_mode()
    def words(self, words: Sequence[str]) -> Vectors:
        pieces = [token_ids(self._tower.tokenizer, _well_formed(word)) for word in words]
        table = self._tower.word_table
        tokens = torch.tensor(list(chain(*pieces)), dtype=torch.long, device=table.device)
        starts = tokens.new_tensor([0, *accumulate(map(len, pieces[:-1]))])
        return _unit(embedding_bag(tokens, table, starts))


def _well_formed(text: str) -> str:
    """JSON and command lines can hold lone surrogates, which tokenizers refuse."""
    return text.encode(errors="replace").decode()


def encode_texts(
    tower: TextTower[Chunk], texts: Sequence[str], schedule: _Schedule = map
) -> Vectors:
    chunks = [(row, chunk) for row, text in enumerate(texts) for chunk in tower.chunk(text)]
    chunks.sort(key=lambda item: -len(item[1]))  # Batches of like lengths need little padding.
    batches = pack([len(chunk) for _, chunk in chunks], _BATCH_TOKENS, _TEXT_BATCH)

    @torch.inference_mode()
    def encode(batch: slice) -> Vectors:
        return _unit(tower([chunk for _, chunk in chunks[batch]]))

    sums = np.zeros((len(texts), tower.dimensions), np.float32)
    for batch, vectors in zip(batches, schedule(encode, batches), strict=True):
        np.add.at(sums, [row for row, _ in chunks[batch]], vectors)
    return _unit(torch.from_numpy(sums))


def _unit(features: torch.Tensor) -> Vectors:
    if not features.isfinite().all():
        raise ModelError(
            "The model gives numbers that are not finite. Try ASPECTKG_PRECISION=fp32;"
            " if that fails too, its weights are damaged."
        )
    return normalize(features.float(), dim=-1).cpu().numpy()
