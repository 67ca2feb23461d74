"""What the entities of one harvest share."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from aspectkg.articles import Article
from aspectkg.harvesting import Engine, WebRequest
from aspectkg.interfaces import Harvested
from aspectkg.settings import Settings
from aspectkg_crawler.live.action import ActionApi
from aspectkg_crawler.live.downloads import Downloads
from aspectkg_crawler.live.engines import SearchEngine


class NothingHarvested:
    def stored_article(self, site: str, title: str) -> Article | None:
        return None

    def parsed_from(self, source_digest: str) -> Article | None:
        return None

    def downloads(self, keys: Sequence[str]) -> dict[str, str]:
        return {}

    def blocked(self, files: Sequence[str]) -> list[str]:
        return []


@dataclass(frozen=True)
class Context:
    request: WebRequest
    settings: Settings
    harvested: Harvested
    commons: ActionApi
    downloads: Downloads
    engines: Mapping[Engine, SearchEngine]
    search_pools: Mapping[Engine, Executor]
