"""Spares a build the parsing of a page that the graph has from the very same bytes."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from aspectkg import articles, names
from aspectkg.articles import Article, Harvest
from aspectkg.interfaces import Harvested
from aspectkg.names import digest
from aspectkg_crawler.images import ImageCollector, ReadPicture, is_data_uri

_SAMPLED_AFTER, _SAMPLE_EVERY = 16, 8


@cache
def _parser_version() -> str:
    """Covers all our code that has a part in what a page becomes."""
    here = Path(__file__).parent
    code = [Path(articles.__file__), Path(names.__file__)]
    code += sorted([*here.glob("*.py"), *here.glob("wiki/*.py")])
    return digest(*(file.read_text("utf-8") for file in code))


class KnownPages:
    """Of one source."""

    def __init__(self, images: ImageCollector, harvested: Harvested | None) -> None:
        self._images = images
        self._harvested = harvested
        self._unknown_in_a_row = 0

    def harvest(
        self, data: bytes, hints: Sequence[str], parse: Callable[[], Article], read: ReadPicture
    ) -> Harvest:
        """`parse` may depend on nothing but `data` and `hints`. Pictures are always read."""
        source = hashlib.sha256(digest(_parser_version(), *hints).encode())
        source.update(data)
        source_digest = f"source:{source.hexdigest()}"
        if known := self._look_up(source_digest):
            before = [placement.image_id for placement in known.placements()]
            harvest = self._images.collect(known, read)
            if before == [placement.image_id for placement in known.placements()]:
                return harvest
        article = parse()
        # A picture within the page can be read only by parsing it.
        if not any(is_data_uri(placement.location) for placement in article.placements()):
            article.source_digest = source_digest
        return self._images.collect(article, read)

    def _look_up(self, source_digest: str) -> Article | None:
        """In a long run of new pages it asks about a few, since a page it misses is only parsed."""
        run = self._unknown_in_a_row
        asks = run < _SAMPLED_AFTER or not run % _SAMPLE_EVERY
        known = self._harvested.parsed_from(source_digest) if self._harvested and asks else None
        self._unknown_in_a_row = 0 if known else run + 1
        return known
