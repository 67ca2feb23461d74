"""What the service needs of a model's parts."""

from collections.abc import Sequence, Sized
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np
from tokenizers import Tokenizer
from torch import Tensor

from aspectkg.errors import ModelError
from aspectkg.vectors import Vectors, unit
from aspectkg_embedding.framing import Framing

T = TypeVar("T")
Chunk = TypeVar("Chunk", bound=Sized)
"""A piece of text, whose length is its number of tokens."""


class ImageTower(Protocol):
    dimensions: int
    framing: Framing

    def __call__(self, pixels: Tensor) -> Tensor:
        """Features for a batch of framed 8-bit pictures, channels last."""


class TextTower(Protocol[Chunk]):
    dimensions: int
    batch_tokens: int = 640

    def chunk(self, text: str) -> list[Chunk]:
        """The text, in as few pieces as fit the model."""

    def __call__(self, chunks: Sequence[Chunk]) -> Tensor:
        """Features for each chunk."""


class SentenceTower(TextTower[Chunk], Protocol):
    tokenizer: Tokenizer
    """Neither pads nor cuts."""
    word_table: Tensor


class Model(Protocol):
    def image_tower(self) -> ImageTower: ...

    def text_tower(self) -> TextTower[list[int]]: ...


def split_evenly(items: Sequence[T], room: int) -> list[list[T]]:
    """As few pieces as fit `room`, of about one length."""
    count = max(1, -(-len(items) // room))
    cuts = [len(items) * piece // count for piece in range(count + 1)]
    return [list(items[start:end]) for start, end in pairwise(cuts)]


def pack(lengths: Sequence[int], room: int, most: int) -> list[slice]:
    """Runs of at most `most` neighbours that fit `room` together. A longer item stands alone."""
    runs, start, used = [], 0, 0
    for index, length in enumerate(lengths):
        if index > start and (used + length > room or index - start == most):
            runs.append(slice(start, index))
            start, used = index, 0
        used += length
    return [*runs, slice(start, len(lengths))]


def token_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    # Unlike `encode`, this lets other threads run; with one text, it joins no queue.
    ids: list[int] = tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids
    return ids


def uncut(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def as_vectors(features: Tensor) -> Vectors:
    rows = features.float().cpu().numpy()
    if not np.isfinite(rows).all():
        raise ModelError(
            "The model gives numbers that are not finite. Try ASPECTKG_PRECISION=fp32;"
            " if that fails too, its weights are damaged."
        )
    return unit(rows)


def normalise(pixels: Tensor, framing: Framing) -> Tensor:
    floats = pixels.float()
    mean, std = 255 * floats.new_tensor([framing.mean, framing.std])
    return floats.sub_(mean).div_(std)
