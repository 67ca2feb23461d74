"""The `RecordClassifier` interface."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import numpy as np
from cachetools import LRUCache

from aspectkg.attributes import AttributeStore
from aspectkg.blobs import BlobStore
from aspectkg.classifying import Classification, Described, Scheme
from aspectkg.classifying_api import MultilingualEncoder
from aspectkg.errors import InvalidInputError
from aspectkg.interfaces import Embedder, JobStore, Metadata, VectorStore
from aspectkg.jobs import JobCounts, JobRequest, Report
from aspectkg.names import digest
from aspectkg.trained import Adopted
from aspectkg.uploads import with_files
from aspectkg.vectors import IMAGES, Vectors
from aspectkg_enrichment.attributes import examples
from aspectkg_enrichment.attributes.answers import answer
from aspectkg_enrichment.attributes.heads import Head
from aspectkg_enrichment.attributes.library import Library
from aspectkg_enrichment.attributes.studies import Study
from aspectkg_enrichment.attributes.zero_shot import ZeroShot

_REMEMBERED_TEXTS = 60_000
_TEXTS_PER_CALL = 512


def _canonical(scheme: Scheme) -> Scheme:
    """In an order that is neither the caller's nor the alphabet's, so neither can decide."""
    order = {"labels": sorted(scheme.labels, key=digest), "knowledge": sorted(scheme.knowledge)}
    return scheme.model_copy(update=order)


def _read_head(data: bytes | None) -> Head | None:
    return Head.model_validate_json(data) if data else None


class AttributeService:
    def __init__(
        self,
        encoder: MultilingualEncoder,
        embedder: Embedder,
        metadata: Metadata,
        store: AttributeStore,
        vectors: VectorStore,
        jobs: JobStore,
        blobs: BlobStore,
        open_cache: Callable[[], BlobStore],
    ) -> None:
        self._encoder, self._embedder = encoder, embedder
        self._metadata, self._jobs, self._blobs = metadata, jobs, blobs
        self._from_graph = partial(examples.from_graph, metadata, store, vectors)
        self._library = Library(open_cache)
        self._vectors: LRUCache[str, Vectors] = LRUCache(_REMEMBERED_TEXTS)
        self._lock = Lock()
        self._prepared = lru_cache(8)(self._prepare)

    def _embed(self, texts: Sequence[str]) -> Vectors:
        keys = [digest(text) for text in texts]
        with self._lock:
            known = {key: self._vectors[key] for key in keys if key in self._vectors}
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        for start in range(0, len(new), _TEXTS_PER_CALL):
            some = list(new)[start : start + _TEXTS_PER_CALL]
            vectors = self._encoder.embed_multilingual([new[key] for key in some])
            known.update(zip(some, map(np.copy, vectors), strict=True))
        with self._lock:
            self._vectors.update(known)
        return np.array([known[key] for key in keys], np.float32)

    def _prepare(self, essence: str) -> tuple[ZeroShot, Adopted[Head | None]]:
        scheme = Scheme.model_validate_json(essence)
        knowledge = [self._library.get(name) for name in scheme.knowledge]
        model = ZeroShot(scheme, knowledge, self._embed, self._embedder.embed_queries)
        encoders = f"{self._encoder.multilingual_model()} {self._embedder.models()[IMAGES]}"
        task = f"attributes-{digest(essence)}"
        return model, Adopted(self._metadata, self._blobs, task, encoders, _read_head)

    def _models(self, scheme: Scheme) -> tuple[ZeroShot, Adopted[Head | None]]:
        return self._prepared(scheme.model_dump_json(exclude={"best_guess", "several", "prior"}))

    def classify(self, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        scheme = _canonical(scheme)
        model, adopted = self._models(scheme)
        head = adopted.current()
        readings = model.read(records, with_vectors=bool(head))
        shares = list(head.shares(readings)) if head and readings else [None] * len(readings)
        return [answer(scheme, model.profiles, *one) for one in zip(readings, shares, strict=True)]

    def study(self, job_id: str, request: JobRequest) -> Report:
        step = partial(self._jobs.record, job_id)
        with with_files(self._blobs, request) as local:
            if files := local.knowledge:
                names = [
                    self._library.index(kind, Path(path), files.language, step)
                    for kind, path in files.paths().items()
                ]
                return Report(tables=[], notes=names, model={"knowledge": names})
            if not (asked := local.attribute):
                raise InvalidInputError("The task `attributes` needs `attribute`.")
            labelled, problems = examples.from_files(local.sources, asked)
        scheme = _canonical(asked.scheme)
        model, adopted = self._models(scheme)
        if not local.sources:
            labelled = self._from_graph(asked, model.profiles, request.limit)
        records, truth, strangers = examples.numbered(labelled, scheme.labels, request.limit)
        self._jobs.record(job_id, problems, JobCounts(examples=int((truth >= 0).sum())))
        train = request.kind == "train"
        study = Study(scheme, model, records, truth, step)
        report, head = study.run(train, adopted.current() if train else None)
        if strangers:
            report.notes.append(
                f"{strangers:,} records have another value or several, and were left out."
            )
        if head:
            adopted.adopt(head.model_dump_json().encode(), "json")
        return report
