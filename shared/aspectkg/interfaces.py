"""The services' interfaces: typed, synchronous, batched, and free of any transport."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from aspectkg.articles import Harvest
from aspectkg.vectors import ImageVectors, Vectors


class Crawler(Protocol):
    def read(self, source: str, offline: bool) -> Iterator[Harvest]:
        """Streams a source's articles in a fixed order, with their pictures in the blob store.

        Bad input is yielded as a problem, never raised. A source that gives no article at all
        yields a problem of kind `source`.
        """


class Embedder(Protocol):
    def models(self) -> dict[str, str]:
        """The model's identity for each vector space, by the space's name. Loads nothing."""

    def embed_images(self, images: Sequence[bytes]) -> ImageVectors:
        """Embeds image files. One that can't be read is reported and costs the others nothing."""

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """Embeds texts into the images' space. A long one is chunked and averaged, never cut."""
