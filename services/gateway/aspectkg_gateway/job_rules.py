"""Which options go with which kind of job."""

from collections.abc import Iterator

from aspectkg.errors import InvalidInputError
from aspectkg.jobs import JobRequest
from aspectkg_gateway.checks import MAX_NAME_CHARS, require_encodable, require_text, require_web


def require_coherent(request: JobRequest) -> None:
    for source in filter(None, request.files()):
        require_text("name of a source", source, 4 * MAX_NAME_CHARS)
    require_encodable("request", request)
    for rules in (_building, _filling, _curating, _studying):
        for complaint in rules(request):
            raise InvalidInputError(complaint)
    if request.web:
        require_web(request.web)


def _building(request: JobRequest) -> Iterator[str]:
    builds, from_web = request.kind == "build", request.web or request.refresh
    if builds and not (request.sources or request.upload or from_web):
        yield "A build needs at least one source."
    if builds and request.offline and from_web:
        yield "An offline build can't take entities from the web."
    if request.mapping and (not builds or from_web):
        yield "A mapping is for a build from files."
    if request.thesaurus and not (request.mapping and request.sources):
        yield "A thesaurus goes with a mapping and its sources."
    if request.mapping and request.mapping.roll_up and not request.thesaurus:
        yield "Rolling values up needs a thesaurus."


def _filling(request: JobRequest) -> Iterator[str]:
    if (request.kind == "fill") != bool(request.filling):
        yield "A job of kind `fill`, and no other, takes a `filling`."
    if request.filling and (request.entities or request.files()):
        yield "A job of kind `fill` takes no entities and no files."
    if (request.kind == "knowledge") != bool(request.knowledge and request.knowledge.paths()):
        yield "Files of `knowledge` go with a job of that kind, which needs them."


def _curating(request: JobRequest) -> Iterator[str]:
    has_files = request.sources or request.upload
    if request.kind == "assign" and (len(request.entities) != 1 or not has_files):
        yield "Assigning takes one entity, and pictures."
    if request.dry_run and (request.undo or request.kind != "correct"):
        yield "Only a correction has a dry run."
    if request.kind == "detect" and has_files and (request.entities or request.refresh):
        yield "An import takes no entities and no refresh."


def _studying(request: JobRequest) -> Iterator[str]:
    trains, task = request.kind == "train", request.task
    if (task == "attributes" and request.kind in ("train", "evaluate")) != bool(request.attribute):
        yield "`attribute` goes with the task `attributes`, which needs it."
    if trains and request.attribute and request.attribute.scheme.method == "paper":
        yield "The method `paper` has nothing to train. `evaluate` scores it."
    if task == "retrieval" and request.files():
        yield "Retrieval is trained and scored on the graph, and takes no files."
    if trains and task == "similarity":
        yield "Similarity has nothing to train. `evaluate` scores it."
    if request.fine_tuning and not (trains and task == "objects"):
        yield "`fine_tuning` is for training the task `objects`."
