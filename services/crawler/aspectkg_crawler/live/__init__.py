"""Harvests articles and pictures from wikis, Wikidata and image search."""

from aspectkg_crawler.live.estimate import estimate
from aspectkg_crawler.live.run import harvest

__all__ = ["estimate", "harvest"]
