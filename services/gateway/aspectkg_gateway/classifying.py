"""The use case that classifies records which are not stored."""

from collections.abc import Sequence

from aspectkg.classifying import RECORDS_PER_CALL, Classification, Described, Scheme
from aspectkg.errors import TooLargeError
from aspectkg_gateway.checks import require_encodable
from aspectkg_gateway.use_cases import UseCases

_MOST_CHARS = 1_000_000


class ClassifyingUseCases(UseCases):
    def classify_batch(self, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        size = sum(len(text) + 1 for record in records for text in record.texts)
        if len(records) > RECORDS_PER_CALL or size > _MOST_CHARS:
            raise TooLargeError(
                f"One call takes at most {RECORDS_PER_CALL} records and {_MOST_CHARS:,} characters."
            )
        for part in (scheme, *records):
            require_encodable("request", part)
        return self._services.record_classifier.classify(scheme, records)
