"""All the services in one process, over a graph's folder."""

import os
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from aspectkg.classifying_api import RecordClassifier
from aspectkg.detecting import Detector
from aspectkg.errors import InvalidInputError, NotFoundError, needs_extra
from aspectkg.graph import Graph
from aspectkg.interfaces import (
    Crawler,
    JobStore,
    Linker,
    Metadata,
    Retriever,
    Services,
    VectorStore,
    require_model,
)
from aspectkg.objects import ObjectFinder
from aspectkg.settings import Settings, load_settings
from aspectkg.similarity import Comparer
from aspectkg.vectors import IMAGES, PASSAGES, Space
from aspectkg_cli.deferring import on_first_use
from aspectkg_cli.ownership import Ownership

if TYPE_CHECKING:
    from aspectkg_kg.database import Database

DATABASE_FILE = "graph.db"
BLOBS_FOLDER = "blobs"
VECTORS_FOLDER = "vectors"
_MODEL_SETTINGS = {"image_model": IMAGES, "text_model": PASSAGES}


def graph_folder(target: str | os.PathLike[str], create: bool) -> Path:
    folder = Path(target).expanduser().absolute()
    if create:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInputError(f"Can't make a graph at {folder}: {error.strerror}.") from None
    elif not (folder / DATABASE_FILE).is_file():
        raise NotFoundError(f"There is no graph at {folder}. Make one with `aspectkg build`.")
    return folder


def open_folder(
    target: str | os.PathLike[str], *, create: bool = False, settings: Settings | None = None
) -> Graph:
    """The graph itself or, while a server has it, a client of that server."""
    folder = graph_folder(target, create)
    settings = settings or load_settings()
    server = Ownership(folder).server()
    if server is None:
        return Embedded.shared(folder, settings).application

    from aspectkg.rest.client import Client

    # The server would otherwise answer with its own model, not the one asked for.
    for name, space in _MODEL_SETTINGS.items():
        if name in settings.model_fields_set:
            require_model(Space(name=space, model=server.models[space]), getattr(settings, name))
    theirs = server.models.get("objects", settings.detection_model)
    if "detection_model" in settings.model_fields_set and theirs != settings.detection_model:
        raise InvalidInputError(f"The graph's server detects with {theirs}. Stop it first.")
    return Client(server.url, server.token, certificate=server.certificate, settings=settings)


class Embedded:
    """Takes the graph's lock only when it first needs more than SQL and files."""

    _open: ClassVar[dict[tuple[Path, str], "Embedded"]] = {}
    _opening = threading.Lock()

    def __init__(self, folder: Path, settings: Settings) -> None:
        with needs_extra():
            from aspectkg_gateway.application import Application
            from aspectkg_kg.database import Database
            from aspectkg_kg.jobs import SqlJobStore
            from aspectkg_kg.service import SqlMetadata
            from aspectkg_pipeline.local import LocalPipeline
            from aspectkg_retrieval.edge import EdgeVectorStore

        database = Database.sqlite(folder / DATABASE_FILE)
        metadata = SqlMetadata(database)
        spaces = metadata.spaces()
        remembered = {
            name: spaces[space].model
            for name, space in _MODEL_SETTINGS.items()
            if space in spaces and name not in settings.model_fields_set
        }
        settings = settings.model_copy(update=remembered)
        self.settings = settings
        self.ownership = Ownership(folder)
        vectors = EdgeVectorStore(folder / VECTORS_FOLDER, self.claim)
        self._jobs = jobs = SqlJobStore(database)
        self.services = _services(folder, database, metadata, jobs, vectors, settings)
        pipeline = LocalPipeline(
            self.services,
            self.claim,
            lambda: self.ownership.clear_up_after_death(jobs.interrupt_active),
        )
        self.preparer = pipeline.preparer
        self.application = Application(self.services, pipeline, settings, self._close)
        self._closing = ExitStack()
        for close in (self.ownership.release, database.close, vectors.close, pipeline.close):
            self._closing.callback(close)
        self._users = 0

    @classmethod
    def shared(cls, folder: Path, settings: Settings) -> "Embedded":
        """Opening a graph again, as a notebook's cell does, must not wait for the first opening."""
        with cls._opening:
            key = (folder.resolve(), settings.model_dump_json(exclude_unset=True))
            if key not in cls._open:
                cls._open[key] = opened = cls(folder, settings)
                opened._closing.callback(cls._open.pop, key)
            cls._open[key]._users += 1
            return cls._open[key]

    def _close(self) -> None:
        with self._opening:
            self._users -= 1
            if not self._users:
                self._closing.close()

    def claim(self) -> None:
        self.ownership.claim(self.settings.lock_timeout, self._jobs.interrupt_active)


def _services(
    folder: Path,
    database: "Database",
    metadata: Metadata,
    jobs: JobStore,
    vectors: VectorStore,
    settings: Settings,
) -> Services:
    with needs_extra():
        from aspectkg.blobs import BlobStore
        from aspectkg_embedding.service import EmbeddingService
        from aspectkg_kg.attributes import SqlAttributes
        from aspectkg_kg.curation import SqlCuration
        from aspectkg_kg.objects import SqlInstances

    blobs = BlobStore.in_folder(folder / BLOBS_FOLDER)
    open_cache = partial(BlobStore.in_folder, settings.cache_folder.expanduser())
    embedder, curation = EmbeddingService(settings), SqlCuration(database)
    instances, attributes = SqlInstances(database), SqlAttributes(database)

    @on_first_use
    def crawler() -> Crawler:
        from aspectkg_crawler.service import CrawlerService

        return CrawlerService(blobs, settings, metadata)

    @on_first_use
    def linker() -> Linker:
        from aspectkg_eal.service import LinkerService

        return LinkerService(embedder, metadata, vectors, jobs, blobs, settings)

    @on_first_use
    def retriever() -> Retriever:
        from aspectkg_retrieval.air.service import RetrieverService

        return RetrieverService(embedder, metadata, curation, vectors, jobs, blobs, settings)

    @on_first_use
    def comparer() -> Comparer:
        from aspectkg_embedding.classifier import ClassifierService
        from aspectkg_retrieval.similarity.service import SimilarityService

        classifier = ClassifierService(settings)
        return SimilarityService(embedder, classifier, vectors, jobs, blobs, open_cache, settings)

    @on_first_use
    def detector() -> Detector:
        from aspectkg_embedding.objects.service import DetectorService, Stores

        return DetectorService(embedder, settings, Stores(metadata, jobs, blobs))

    @on_first_use
    def object_finder() -> ObjectFinder:
        from aspectkg_enrichment.objects.service import ObjectService

        return ObjectService(
            detector, embedder, metadata, instances, vectors, jobs, blobs, settings
        )

    @on_first_use
    def record_classifier() -> RecordClassifier:
        from aspectkg_embedding.multilingual import MultilingualService
        from aspectkg_enrichment.attributes.service import AttributeService

        encoder = MultilingualService(settings)
        return AttributeService(
            encoder, embedder, metadata, attributes, vectors, jobs, blobs, open_cache
        )

    return Services(
        crawler=crawler,
        embedder=embedder,
        vectors=vectors,
        metadata=metadata,
        jobs=jobs,
        linker=linker,
        curation=curation,
        retriever=retriever,
        comparer=comparer,
        detector=detector,
        instances=instances,
        object_finder=object_finder,
        attributes=attributes,
        record_classifier=record_classifier,
        blobs=blobs,
        settings=settings,
    )
