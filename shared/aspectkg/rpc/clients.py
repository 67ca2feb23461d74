"""A cluster's services, as the interfaces that they implement."""

from collections.abc import Sequence
from typing import Any, cast

from aspectkg.articles import Article
from aspectkg.attributes import AttributeStore
from aspectkg.batching import BYTES_PER_CALL, IMAGES_PER_CALL, batches
from aspectkg.classifying_api import MultilingualEncoder, RecordClassifier
from aspectkg.detecting import Detected, Detector
from aspectkg.errors import ErrorInfo
from aspectkg.interfaces import (
    Chore,
    Crawler,
    Curation,
    Embedder,
    JobStore,
    Linker,
    Metadata,
    Retriever,
    TaskStore,
    VectorStore,
)
from aspectkg.objects import InstanceStore, ObjectFinder
from aspectkg.rpc import contracts
from aspectkg.rpc.calling import Connection, Stub
from aspectkg.settings import Settings
from aspectkg.similarity import Classifier, Comparer
from aspectkg.vectors import ImageVectors, Space, Vectors, stacked

_TEXTS_PER_CALL = 256
_CHARS_PER_CALL = BYTES_PER_CALL // 4
_ARTICLES_PER_CALL = 1000
_DETECTIONS_PER_CALL = 16
_IDS_PER_CALL = 50_000


class _Embedder(Stub):
    def __init__(self, connection: Connection, models: dict[str, str]) -> None:
        super().__init__(contracts.EMBEDDER, connection)
        self._models = models

    def models(self) -> dict[str, str]:
        """The caller's own: each call states them, and a replica with others refuses it."""
        return self._models

    def embed_images(self, images: Sequence[bytes]) -> ImageVectors:
        calls = batches(images, IMAGES_PER_CALL, len, BYTES_PER_CALL)
        parts = [self.invoke("embed_images", some) for some in calls]
        outcomes = [outcome for part in parts for outcome in part.outcomes]
        return ImageVectors(outcomes, stacked([part.vectors for part in parts]))

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._texts("embed_queries", texts)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return self._texts("embed_passages", texts)

    def _texts(self, name: str, texts: Sequence[str]) -> Vectors:
        calls = batches(texts, _TEXTS_PER_CALL, len, _CHARS_PER_CALL)
        return stacked([self.invoke(name, some) for some in calls])


class _Vectors(Stub):
    def delete(self, space: Space, ids: Sequence[str]) -> None:
        for some in batches(ids, _IDS_PER_CALL):
            self.invoke("delete", space, some)


class _Metadata(Stub):
    def add_chores(self, kind: Chore, ids: Sequence[str]) -> None:
        for some in batches(ids, _IDS_PER_CALL):
            self.invoke("add_chores", kind, some)

    def forget_images(self, ids: Sequence[str]) -> None:
        for some in batches(ids, _IDS_PER_CALL):
            self.invoke("forget_images", some)

    def images_to_embed(self, job_id: str, articles: Sequence[Article]) -> list[str]:
        parts = self._in_parts("images_to_embed", job_id, articles)
        return list(dict.fromkeys(image for part in parts for image in part))

    def put_articles(self, job_id: str, articles: Sequence[Article]) -> None:
        self._in_parts("put_articles", job_id, articles)

    def _in_parts(self, name: str, job_id: str, articles: Sequence[Article]) -> list[Any]:
        calls = batches(
            articles, _ARTICLES_PER_CALL, lambda a: len(a.model_dump_json()), _CHARS_PER_CALL
        )
        return [self.invoke(name, job_id, some) for some in calls]


class _Studying(Stub):
    unhurried = frozenset({"study", "prepare", "rate", "enrich", "fill_crops"})


class _Detector(_Studying):
    def detect(self, images: Sequence[bytes], min_confidence: float) -> list[Detected | ErrorInfo]:
        calls = batches(images, _DETECTIONS_PER_CALL, len, BYTES_PER_CALL)
        return [found for some in calls for found in self.invoke("detect", some, min_confidence)]


class Remote:
    """Connects to a service when it is first asked for. Nothing is sent until a call."""

    def __init__(self, settings: Settings, patience: float = 0) -> None:
        self._settings = settings
        self._patience = patience
        self._connections: dict[str, Connection] = {}

    def connection(self, role: str) -> Connection:
        settings = self._settings
        if role not in self._connections:
            self._connections[role] = Connection(
                f"The {role} service",
                getattr(settings, f"{role}_address"),
                settings,
                secret=next((s.get_secret_value() for s in settings.service_secret), ""),
                tls=settings.service_tls,
                most_bytes=contracts.most_message_bytes(settings),
                patience=self._patience,
                headers={contracts.MODELS_HEADER: contracts.models_token(settings.models())},
            )
        return self._connections[role]

    def crawler(self) -> Crawler:
        return cast(Crawler, Stub(contracts.CRAWLER, self.connection("crawler")))

    def embedder(self) -> Embedder:
        return cast(Embedder, _Embedder(self.connection("embedding"), self._settings.models()))

    def detector(self) -> Detector:
        return cast(Detector, _Detector(contracts.DETECTOR, self.connection("embedding")))

    def vectors(self) -> VectorStore:
        return cast(VectorStore, _Vectors(contracts.VECTORS, self.connection("retrieval")))

    def metadata(self) -> Metadata:
        return cast(Metadata, _Metadata(contracts.METADATA, self.connection("kg")))

    def retriever(self) -> Retriever:
        return cast(Retriever, _Studying(contracts.RETRIEVER, self.connection("retrieval")))

    def classifier(self) -> Classifier:
        return cast(Classifier, Stub(contracts.CLASSIFIER, self.connection("embedding")))

    def comparer(self) -> Comparer:
        return cast(Comparer, _Studying(contracts.COMPARER, self.connection("retrieval")))

    def instances(self) -> InstanceStore:
        return cast(InstanceStore, Stub(contracts.INSTANCES, self.connection("kg")))

    def object_finder(self) -> ObjectFinder:
        return cast(ObjectFinder, _Studying(contracts.OBJECTS, self.connection("enrichment")))

    def attributes(self) -> AttributeStore:
        return cast(AttributeStore, Stub(contracts.ATTRIBUTES, self.connection("kg")))

    def multilingual(self) -> MultilingualEncoder:
        return cast(MultilingualEncoder, Stub(contracts.MULTILINGUAL, self.connection("embedding")))

    def record_classifier(self) -> RecordClassifier:
        return cast(RecordClassifier, _Studying(contracts.RECORDS, self.connection("enrichment")))

    def curation(self) -> Curation:
        return cast(Curation, Stub(contracts.CURATION, self.connection("kg")))

    def jobs(self) -> JobStore:
        return cast(JobStore, Stub(contracts.JOBS, self.connection("kg")))

    def tasks(self) -> TaskStore:
        return cast(TaskStore, Stub(contracts.TASKS, self.connection("kg")))

    def linker(self) -> Linker:
        return cast(Linker, _Studying(contracts.LINKER, self.connection("eal")))

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()
