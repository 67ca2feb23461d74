"""Scores pairs of images by any measure."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, get_args

import numpy as np

from aspectkg import pictures
from aspectkg.blobs import BlobStore
from aspectkg.errors import ErrorInfo, InvalidInputError, UnavailableError
from aspectkg.interfaces import Embedder, JobStore, VectorStore
from aspectkg.jobs import JobRequest, Report
from aspectkg.settings import Settings
from aspectkg.similarity import Classifier, Comparison, Measure, PropertyCounts
from aspectkg.uploads import with_files
from aspectkg.vectors import IMAGES, ImageVectors, Space, Vectors
from aspectkg_retrieval.similarity import paper
from aspectkg_retrieval.similarity.cache import ArrayCache

if TYPE_CHECKING:
    from aspectkg_retrieval.similarity.concepts import Concepts

Reader = Callable[[Sequence[bytes]], ImageVectors]
Transform = Callable[[Vectors], Vectors]


class SimilarityService:
    """Implements `aspectkg.similarity.Comparer`."""

    def __init__(
        self,
        embedder: Embedder,
        classifier: Classifier,
        vectors: VectorStore,
        jobs: JobStore,
        blobs: BlobStore,
        open_cache: Callable[[], BlobStore],
        settings: Settings,
    ) -> None:
        self._embedder = embedder
        self._classifier = classifier
        self._vectors = vectors
        self._jobs = jobs
        self._blobs = blobs
        self._cache = ArrayCache(open_cache)
        self._settings = settings
        self._loading = Lock()
        self._loaded: Concepts | None = None

    def signatures(self, images: Sequence[bytes], measure: Measure) -> ImageVectors:
        read, transform = self.steps(measure)
        found = read(images)
        return (
            ImageVectors(found.outcomes, transform(found.vectors)) if len(found.vectors) else found
        )

    def similarity(self, first: bytes, second: bytes, measure: Measure) -> Comparison:
        found = self.signatures([first, second], measure)
        for place, outcome in zip(("first", "second"), found.outcomes, strict=True):
            if isinstance(outcome, ErrorInfo):
                message = f"The {place} picture: {outcome.message}"
                raise outcome.model_copy(update={"message": message}).to_exception()
        return self._compare(found.vectors[0], found.vectors[1], measure == "concepts")

    def compare_stored(
        self, query: Vectors, ids: Sequence[str], explain: bool
    ) -> dict[str, Comparison]:
        stored = self._vectors.get(Space(name=IMAGES, model=self._embedder.models()[IMAGES]), ids)
        own, *others = self._concepts().signatures(np.vstack([query, *stored.values()]))
        return {
            image: self._compare(own, other, explain)
            for image, other in zip(stored, others, strict=True)
        }

    def keep_properties(self, properties: Mapping[str, Sequence[str]]) -> PropertyCounts:
        matrix = paper.property_matrix(properties)
        if not matrix.size:
            raise UnavailableError("The query service ties no item to an ImageNet class.")
        self._cache.put(matrix, self._settings.sparql_url)
        return PropertyCounts(classes=int(matrix.any(axis=1).sum()), properties=matrix.shape[1])

    def study(self, job_id: str, request: JobRequest) -> Report:
        from aspectkg_retrieval.similarity.evaluation import Evaluation

        fetched = self._cache.get(self._settings.sparql_url) is not None
        measures = [m for m in get_args(Measure) if fetched or not m.startswith("wikidata")]
        evaluation = Evaluation(
            {measure: self.steps(measure) for measure in measures},
            partial(self._jobs.record, job_id),
            self._settings,
        )
        with with_files(self._blobs, request) as local:
            return evaluation.run(local.sources, request.limit)

    def steps(self, measure: Measure) -> tuple[Reader, Transform]:
        """What reads the pictures, which measures may share, and what makes signatures of that."""
        classify = self._classifier.classify_images
        match measure:
            case "concepts":
                return self._embedder.embed_images, lambda rows: self._concepts().signatures(rows)
            case "cosine":
                return self._embedder.embed_images, lambda rows: rows
            case "pixels":
                return self._pixels, paper.correlating
            case "probabilities":
                return classify, lambda logs: paper.correlating(np.exp(logs))
            case "log":
                return classify, paper.correlating
        matrix = self._wikidata() if measure.startswith("wikidata") else paper.wordnet_matrix()
        if measure.endswith("projection"):
            return classify, lambda logs: paper.correlating(logs @ matrix)
        return classify, lambda logs: paper.correlating(paper.combined(logs, matrix))

    def _pixels(self, images: Sequence[bytes]) -> ImageVectors:
        return pictures.each_vector(images, partial(paper.pixels, settings=self._settings))

    def _wikidata(self) -> Vectors:
        if (matrix := self._cache.get(self._settings.sparql_url)) is None:
            raise InvalidInputError(
                "This measure needs Wikidata's properties. "
                "Run `aspectkg similarity --fetch-wikidata` once."
            )
        return matrix

    def _compare(self, first: Vectors, second: Vectors, explain: bool) -> Comparison:
        shared = self._concepts().shared(first, second) if explain else []
        return Comparison(score=float(np.clip(first @ second, -1, 1)), concepts=shared)

    def _concepts(self) -> "Concepts":
        from aspectkg_retrieval.similarity.concepts import Concepts
        from aspectkg_retrieval.similarity.vocabulary import load

        with self._loading:
            self._loaded = self._loaded or Concepts(load(self._embedder, self._cache))
            return self._loaded
