"""What each kind of job does, whichever runner has it."""

from collections.abc import Callable

from aspectkg.interfaces import Studying
from aspectkg.jobs import JobRequest, Report
from aspectkg_pipeline import building, checking, curating, filling, reembedding, steps
from aspectkg_pipeline.steps import Work


def perform(work: Work, request: JobRequest) -> None:
    work.record()  # A cancelled job goes no further.
    _KINDS[request.kind](work, request)


def _check(work: Work, request: JobRequest) -> None:
    checking.Check(work, request.repair).run()


def _reembed(work: Work, _: JobRequest) -> None:
    reembedding.reembed(work)
    work.services.object_finder.fill_crops(work.job_id)
    curating.rate_changed(work, "keep")
    steps.tidy(work.services)


def _index(work: Work, _: JobRequest) -> None:
    curating.rate_changed(work, "keep")
    steps.index(work)


def _detect(work: Work, request: JobRequest) -> None:
    work.services.object_finder.enrich(work.job_id, request)
    steps.drop_crops(work.services)


def _train_or_evaluate(work: Work, request: JobRequest) -> None:
    services = work.services
    studies: dict[str, Studying] = {
        "linking": services.linker,
        "retrieval": services.retriever,
        "objects": services.detector if request.kind == "train" else services.object_finder,
        "similarity": services.comparer,
        "attributes": services.record_classifier,
    }
    if _study(work, studies[request.task], request).adopted and request.task == "retrieval":
        curating.rate_changed(work, "keep")


def _study(work: Work, service: Studying, request: JobRequest) -> Report:
    report = service.study(work.job_id, request)
    work.services.jobs.set_report(work.job_id, report)
    return report


_KINDS: dict[str, Callable[[Work, JobRequest], object]] = {
    "build": building.build,
    "check": _check,
    "reembed": _reembed,
    "index": _index,
    "train": _train_or_evaluate,
    "evaluate": _train_or_evaluate,
    "correct": curating.correct,
    "assign": curating.assign,
    "detect": _detect,
    "fill": filling.fill,
    "knowledge": lambda work, request: _study(work, work.services.record_classifier, request),
}
