"""What each kind of job does, whichever runner has it."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from typing import TypeVar

from aspectkg.articles import Harvest
from aspectkg.interfaces import Studying
from aspectkg.jobs import JobRequest, Report
from aspectkg_pipeline import curating, filling, reading, steps, upkeep
from aspectkg_pipeline.metrics import stage
from aspectkg_pipeline.steps import Helpers, Work

T = TypeVar("T")


def perform(work: Work, request: JobRequest) -> None:
    work.record()
    if request.kind == "check":
        upkeep.Check(work, request.repair).run()
    elif request.kind == "reembed":
        upkeep.reembed(work)
        work.services.object_finder.fill_crops(work.job_id)
        curating.rate_changed(work, "keep")
    elif request.kind == "index":
        curating.rate_changed(work, "keep")
        steps.index(work)
    elif request.kind == "detect":
        work.services.object_finder.enrich(work.job_id, request)
        steps.drop_crops(work.services)
    elif request.filling:
        filling.fill(work, request.filling)
    elif request.kind == "knowledge":
        _study(work, work.services.record_classifier, request)
    elif request.kind == "correct":
        curating.correct(work, request)
    elif request.kind == "assign":
        curating.assign(work, request, work.services.subject(request.entities[0], request.types))
    elif request.kind in ("train", "evaluate"):
        trains = request.kind == "train"
        studies: dict[str, Studying] = {
            "linking": work.services.linker,
            "retrieval": work.services.retriever,
            "objects": work.services.detector if trains else work.services.object_finder,
            "similarity": work.services.comparer,
            "attributes": work.services.record_classifier,
        }
        report = _study(work, studies[request.task], request)
        if report.adopted and request.task == "retrieval":
            curating.rate_changed(work, "keep")
    else:
        with closing(_read_ahead(reading.harvest(work.services, request))) as harvested:
            for batch in _embedded(work, work.helpers, harvested) if work.helpers else harvested:
                steps.store(work, batch)
        curating.rate_changed(work, "apply" if request.correct else "keep")


def _study(work: Work, service: Studying, request: JobRequest) -> Report:
    report = service.study(work.job_id, request)
    work.services.jobs.set_report(work.job_id, report)
    return report


def _embedded(
    work: Work, helpers: Helpers, harvested: Generator[list[Harvest], None, None]
) -> Generator[list[Harvest], None, None]:
    """Has several batches embedded at once, but keeps their order, which decides the graph."""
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
