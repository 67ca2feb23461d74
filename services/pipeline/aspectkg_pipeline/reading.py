"""A build's input as one stream: local sources, an upload, the live web, and a refresh."""

from collections.abc import Generator, Iterator
from contextlib import closing

from aspectkg.articles import Harvest, Problem, Retry
from aspectkg.batching import IMAGES_PER_CALL
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import CHOICES, WebRequest
from aspectkg.interfaces import Services
from aspectkg.jobs import JobRequest

_FIRST_IMAGES = 24
"""The embedder has nothing to do until the first batch has been read."""
_HARVESTS_PER_BATCH = 32
_RECORDS_PER_BATCH = 500


def harvest(services: Services, request: JobRequest) -> Generator[list[Harvest], None, None]:
    """Yields batches of about one call to the embedder, or less when the web keeps it waiting."""
    batch: list[Harvest] = []
    images, enough = 0, _FIRST_IMAGES
    most = _RECORDS_PER_BATCH if request.mapping else _HARVESTS_PER_BATCH
    with closing(_read(services, request)) as items:
        for item in items:
            batch.append(item)
            images += len(item.article.image_ids()) if item.article else 0
            waiting = not item.article and not item.problems
            if waiting or images >= enough or len(batch) == most:
                yield batch
                batch, images, enough = [], 0, IMAGES_PER_CALL
    yield batch


def _read(services: Services, request: JobRequest) -> Generator[Harvest, None, None]:
    if request.mapping:
        yield from services.crawler.read_collection(request)
    elif request.upload:
        yield from services.crawler.read_upload(request.upload, request.sources)
    else:
        for source in request.sources:
            for item in services.crawler.read(source, request.offline):
                for problem in item.problems:
                    if problem.reason in ("missing", "broken"):
                        problem.retry = Retry(source=source)
                yield item
    for web in web_requests(services, request):
        try:
            for item in services.crawler.harvest(web):
                if item.article:
                    item.article.choices = web.model_dump(include=CHOICES)
                yield item
        except InvalidInputError as error:
            asked = ", ".join([*web.entities, *(kind.name for kind in web.types)][:3])
            problem = Problem(kind="source", item=asked, reason="unsupported", message=str(error))
            yield Harvest(problems=[problem])


def web_requests(services: Services, request: JobRequest) -> Iterator[WebRequest]:
    """A refresh repeats the choices with which each entity was harvested."""
    web = request.web or WebRequest()
    if request.refresh:
        only = set(web.entities)
        for earlier in services.metadata.live_requests():
            if entities := [name for name in earlier.entities if not only or name in only]:
                yield earlier.model_copy(update={"entities": entities, "contact": web.contact})
    elif web.entities or web.types:
        yield web
