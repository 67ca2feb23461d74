"""Predicts the values that a collection's records lack."""

from collections.abc import Iterator, Sequence

from aspectkg.attributes import Hole
from aspectkg.batching import batches
from aspectkg.classifying import Classification, Described, Scheme, classify_all
from aspectkg.jobs import Filling, JobRequest
from aspectkg.names import digest
from aspectkg.vectors import IMAGES
from aspectkg_pipeline.metrics import stage
from aspectkg_pipeline.steps import Work

_RECORDS_PER_ROUND = 5000
"""Their images' vectors are in memory together."""
_PER_CALL = 250


def fill(work: Work, request: JobRequest) -> None:
    services, filling = work.services, request.filling
    assert filling
    answers: dict[str, Classification] = {}

    def classify(scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        """Remembers the answers of earlier rounds."""
        asked = scheme.model_dump_json()
        keys = [digest(asked, record.model_dump_json()) for record in records]
        if new := {key: one for key, one in zip(keys, records, strict=True) if key not in answers}:
            with stage("classify"):
                found = services.record_classifier.classify(scheme, list(new.values()))
            answers.update(zip(new, found, strict=True))
            work.record()  # Raises once the job is cancelled.
        return [answers[key] for key in keys]

    for holes in batches(_holes(work, filling), _RECORDS_PER_ROUND):
        found = classify_all(classify, filling.scheme, _described(work, holes))
        for some in batches(zip((hole.entity_id for hole in holes), found, strict=True), _PER_CALL):
            stored = services.attributes.put_predictions(filling.property, dict(some))
            work.record(classified=len(some), predicted=stored)


def _holes(work: Work, filling: Filling) -> Iterator[Hole]:
    store, after = work.services.attributes, ""
    while page := store.holes(filling.collection, filling.property, after, _PER_CALL):
        yield from page
        after = page[-1].entity_id


def _described(work: Work, holes: Sequence[Hole]) -> list[Described]:
    vectors: dict[str, list[float]] = {}
    for ids in batches({image for hole in holes for image in hole.image_ids}, _PER_CALL):
        stored = work.services.vectors.get(work.services.space(IMAGES), ids)
        vectors |= {image: vector.tolist() for image, vector in stored.items()}
    return [
        Described(texts=h.texts, image_vectors=[vectors[i] for i in h.image_ids if i in vectors])
        for h in holes
    ]
