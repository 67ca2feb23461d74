"""A build: reading, embedding and storing overlap, and rating ends it."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from typing import TypeVar

from aspectkg.articles import Harvest
from aspectkg.jobs import JobRequest
from aspectkg_pipeline import curating, reading, steps
from aspectkg_pipeline.metrics import stage
from aspectkg_pipeline.steps import Work

T = TypeVar("T")


def build(work: Work, request: JobRequest) -> None:
    with closing(_read_ahead(reading.harvest(work.services, request))) as harvested:
        for batch in _embedded(work, harvested):
            steps.store(work, batch)
            steps.retag_if_behind(work.services)
    curating.rate_changed(work, "apply" if request.correct else "keep")


def _embedded(
    work: Work, harvested: Generator[list[Harvest], None, None]
) -> Generator[list[Harvest], None, None]:
    """Has several batches embedded at once, but keeps their order, which decides the graph."""
    helpers = work.helpers
    window: deque[tuple[list[Harvest], list[str], list[int]]] = deque()
    for batch in harvested:
        space, new = steps.to_embed(work, batch)
        sent = {image for _, images, _ in window for image in images}
        new = [image for image in new if image not in sent]
        window.append((batch, new, helpers.start(space, new)))
        while window and (
            len(window) >= work.services.settings.batches_in_flight or helpers.done(window[0][2])
        ):
            helpers.wait(window[0][2])
            yield window.popleft()[0]
    for batch, _, started in window:
        helpers.wait(started)
        yield batch


def _read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Makes the next item in another thread while the caller works on this one."""
    request = copy_context()

    def read() -> T | None:
        with stage("read"):
            return request.run(next, items, None)

    with closing(items), ThreadPoolExecutor(1, "aspectkg-read") as reader:
        coming = reader.submit(read)
        while (item := coming.result()) is not None:
            coming = reader.submit(read)
            yield item
