"""The use case that classifies records which are not stored."""

from collections.abc import Sequence

from aspectkg.classifying import RECORDS_PER_CALL, Classification, Described, Scheme
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.graph import Graph
from aspectkg.interfaces import Services
from aspectkg.jobs import JobRequest
from aspectkg_gateway.checks import require_encodable

_MOST_CHARS = 1_000_000


def require_attribute_job(request: JobRequest) -> None:
    if (request.kind == "knowledge") != bool(request.knowledge and request.knowledge.paths()):
        raise InvalidInputError(
            "Files of `knowledge` go with a job of that kind, which needs them."
        )
    studies = request.task == "attributes" and request.kind in ("train", "evaluate")
    if studies != bool(request.attribute):
        raise InvalidInputError("`attribute` goes with the task `attributes`, which needs it.")
    if request.kind == "train" and request.attribute and request.attribute.scheme.method == "paper":
        raise InvalidInputError("The method `paper` has nothing to train. `evaluate` scores it.")


class Classifications(Graph):
    _services: Services

    def classify_batch(self, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        size = sum(len(text) + 1 for record in records for text in record.texts)
        if len(records) > RECORDS_PER_CALL or size > _MOST_CHARS:
            raise TooLargeError(
                f"One call takes at most {RECORDS_PER_CALL} records and {_MOST_CHARS:,} characters."
            )
        for part in (scheme, *records):
            require_encodable("request", part)
        return self._services.record_classifier.classify(scheme, records)
