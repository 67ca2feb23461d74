"""What the service needs of the two halves of a model."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from aspectkg_embedding.framing import Framing


class ImageTower(Protocol):
    dimensions: int
    framing: Framing

    def __call__(self, pixels: Tensor) -> Tensor:
        """Features for a batch of framed 8-bit pictures, channels last."""


class TextTower(Protocol):
    dimensions: int

    def chunk(self, text: str) -> list[list[int]]:
        """The text's tokens, in as few pieces as fit the model."""

    def __call__(self, chunks: Sequence[list[int]]) -> Tensor:
        """Features for each chunk."""


class Model(Protocol):
    def image_tower(self) -> ImageTower: ...

    def text_tower(self) -> TextTower: ...


def split_evenly(tokens: list[int], room: int) -> list[list[int]]:
    """Pieces of about one length, so that an average gives each token about the same weight."""
    count = max(1, -(-len(tokens) // room))
    return [tokens[len(tokens) * i // count : len(tokens) * (i + 1) // count] for i in range(count)]


def normalise(pixels: Tensor, framing: Framing) -> Tensor:
    floats = pixels.float()
    return floats.sub_(floats.new_tensor(framing.mean) * 255).div_(
        floats.new_tensor(framing.std) * 255
    )
