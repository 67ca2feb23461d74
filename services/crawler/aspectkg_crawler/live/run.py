"""One harvest: many entities at once, handed over in a fixed order."""

import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from aspectkg.articles import Harvest
from aspectkg.batching import batches
from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import WebRequest
from aspectkg.interfaces import Harvested
from aspectkg.settings import Settings
from aspectkg_crawler.live.choosing import Chooser, Target
from aspectkg_crawler.live.client import Client
from aspectkg_crawler.live.context import Context, NothingHarvested
from aspectkg_crawler.live.downloads import Downloads
from aspectkg_crawler.live.engines import engines
from aspectkg_crawler.live.entity import EntityHarvest
from aspectkg_crawler.live.sites import Sites, wikimedia_api
from aspectkg_crawler.live.wikidata import ITEMS_WITH_CLAIMS, Facts, Wikidata
from aspectkg_crawler.problems import left_out
from aspectkg_crawler.web import Budgets

T = TypeVar("T")

_AT_ONCE = 8
_LOOK_AHEAD = 24
_HEARTBEAT_SECONDS = 0.5


class _SharedFacts:
    """The facts of a batch of entities, fetched by the first that needs them."""

    def __init__(self, wikidata: Wikidata, targets: Sequence[Target]) -> None:
        self._wikidata = wikidata
        self._items: defaultdict[str, list[str]] = defaultdict(list)
        for target in targets:
            if target.item:
                self._items[target.site.language].append(target.item)
        self._lock = threading.Lock()
        self._found: dict[str, dict[str, Facts] | InvalidInputError] = {}

    def of(self, target: Target) -> Facts | None:
        if not target.item:
            return None
        language = target.site.language
        with self._lock:
            if language not in self._found:
                try:
                    self._found[language] = self._wikidata.facts(self._items[language], language)
                except InvalidInputError as error:
                    self._found[language] = error
        found = self._found[language]
        if isinstance(found, InvalidInputError):
            raise found
        return found.get(target.item)


def _awaited(future: Future[T]) -> Generator[Harvest, None, T]:
    while not wait([future], _HEARTBEAT_SECONDS).done:
        yield Harvest()
    return future.result()


def _harvest_one(context: Context, target: Target, facts: _SharedFacts) -> Harvest:
    return EntityHarvest(context, target).run(lambda: facts.of(target))


def _handed_over(future: Future[Harvest], downloads: Downloads) -> Iterator[Harvest]:
    done = yield from _awaited(future)
    if done.article:
        downloads.publish(done.article.image_ids())
    yield done


def harvest(
    request: WebRequest,
    settings: Settings,
    budgets: Budgets,
    blobs: BlobStore,
    harvested: Harvested | None,
) -> Iterator[Harvest]:
    try:
        client = Client(request, settings, budgets)
    except InvalidInputError as error:
        yield left_out("source", "the web", error)
        return

    pools: list[ThreadPoolExecutor] = []

    def pool(name: str, threads: int) -> ThreadPoolExecutor:
        pools.append(ThreadPoolExecutor(threads, thread_name_prefix=f"harvest-{name}"))
        return pools[-1]

    def stop() -> None:
        for one in pools:
            one.shutdown(wait=False, cancel_futures=True)
        client.close()
        for one in pools:
            one.shutdown()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="aspectkg-")))
        stack.callback(stop)
        # More threads than a budget has connections, so that one that backs off idles nothing.
        downloads = Downloads(client, settings, blobs, folder, pool("media", 6), pool("web", 12))
        searchers = engines(client, settings, request)
        context = Context(
            request=request,
            settings=settings,
            harvested=harvested or NothingHarvested(),
            commons=wikimedia_api(client, settings, settings.commons_url),
            downloads=downloads,
            engines=searchers,
            search_pools={name: pool(name, 3 if name == "commons" else 1) for name in searchers},
        )
        workers = pool("entity", _AT_ONCE)
        wikidata = Wikidata(client, settings)
        chooser = Chooser(request, Sites(client, settings), wikidata, context.harvested)
        choice = yield from _awaited(workers.submit(chooser.choose))
        if choice.problems:
            yield Harvest(problems=choice.problems)

        ahead: deque[Future[Harvest]] = deque()
        for batch in batches(choice.targets, ITEMS_WITH_CLAIMS):
            facts = _SharedFacts(wikidata, batch)
            for target in batch:
                ahead.append(workers.submit(_harvest_one, context, target, facts))
                if len(ahead) == _LOOK_AHEAD:
                    yield from _handed_over(ahead.popleft(), downloads)
        while ahead:
            yield from _handed_over(ahead.popleft(), downloads)
