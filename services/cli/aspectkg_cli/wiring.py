"""All the services in one process, over a graph's folder."""

import os
import re
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import ClassVar

from aspectkg import logs
from aspectkg.errors import InvalidInputError, NotFoundError, UnavailableError, needs_extra
from aspectkg.graph import Graph
from aspectkg.interfaces import Services, require_model
from aspectkg.settings import Settings, load_settings
from aspectkg.vectors import IMAGES, PASSAGES, Space
from aspectkg_cli.ownership import Ownership

DATABASE_FILE = "graph.db"
BLOBS_FOLDER = "blobs"
VECTORS_FOLDER = "vectors"
_MODEL_SETTINGS = {"image_model": IMAGES, "text_model": PASSAGES}


def _prepare(target: str | os.PathLike[str], create: bool) -> Path:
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
    folder = _prepare(target, create)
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
            from aspectkg.blobs import BlobStore
            from aspectkg_crawler.service import CrawlerService
            from aspectkg_eal.service import LinkerService
            from aspectkg_embedding.classifier import ClassifierService
            from aspectkg_embedding.multilingual import MultilingualService
            from aspectkg_embedding.objects.service import DetectorService, Stores
            from aspectkg_embedding.service import EmbeddingService
            from aspectkg_enrichment.attributes.service import AttributeService
            from aspectkg_enrichment.objects.service import ObjectService
            from aspectkg_gateway.application import Application
            from aspectkg_kg.attributes import SqlAttributes
            from aspectkg_kg.curation import SqlCuration
            from aspectkg_kg.database import Database
            from aspectkg_kg.jobs import SqlJobStore
            from aspectkg_kg.objects import SqlInstances
            from aspectkg_kg.service import SqlMetadata
            from aspectkg_pipeline.local import LocalPipeline
            from aspectkg_retrieval.air.service import RetrieverService
            from aspectkg_retrieval.edge import EdgeVectorStore
            from aspectkg_retrieval.similarity.service import SimilarityService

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
        blobs = BlobStore.in_folder(folder / BLOBS_FOLDER)
        vectors = EdgeVectorStore(folder / VECTORS_FOLDER, self.claim)
        embedder, jobs = EmbeddingService(settings), SqlJobStore(database)
        self._jobs, curation = jobs, SqlCuration(database)
        detector = DetectorService(embedder, settings, Stores(metadata, jobs, blobs))
        instances, attributes = SqlInstances(database), SqlAttributes(database)
        open_cache = partial(BlobStore.in_folder, settings.cache_folder.expanduser())
        self.services = Services(
            crawler=CrawlerService(blobs, settings, metadata),
            embedder=embedder,
            vectors=vectors,
            metadata=metadata,
            jobs=jobs,
            linker=LinkerService(embedder, metadata, vectors, jobs, blobs, settings),
            curation=curation,
            retriever=RetrieverService(
                embedder, metadata, curation, vectors, jobs, blobs, settings
            ),
            comparer=SimilarityService(
                embedder,
                ClassifierService(settings),
                vectors,
                jobs,
                blobs,
                open_cache,
                settings,
            ),
            detector=detector,
            instances=instances,
            object_finder=ObjectService(
                detector, embedder, metadata, instances, vectors, jobs, blobs, settings
            ),
            attributes=attributes,
            record_classifier=AttributeService(
                MultilingualService(settings),
                embedder,
                metadata,
                attributes,
                vectors,
                jobs,
                blobs,
                open_cache,
            ),
            blobs=blobs,
            settings=settings,
        )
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


def serve(
    target: Path,
    host: str,
    port: int,
    grpc_port: int | None,
    on_ready: Callable[[str, int | None], None],
) -> None:
    with needs_extra():
        from aspectkg_gateway import serving
        from aspectkg_gateway.access import Gate
        from aspectkg_gateway.http import server

    settings, token = load_settings(), secrets.token_urlsafe()
    logs.configure("serve", settings)
    gate = Gate(settings, token)
    gate.require_safe(host)
    certificate = _own_certificate(settings) if server.tls_context(settings) else ""
    folder = _prepare(target, create=True)
    if running := Ownership(folder).server():
        raise UnavailableError(f"{running} already serves this graph at {running.url}.")
    embedded = Embedded.shared(folder, settings)

    with embedded.application as application:
        embedded.claim()
        with server.listen(host, port) as listener:
            # Commands that forward to this address wait in its queue until the model has loaded.
            url = _local_url("https" if certificate else "http", listener)
            models = embedded.services.embedder.models() | {"objects": settings.detection_model}
            embedded.ownership.announce(url, token, models, certificate)
            application.warm_up()
            # The models' libraries have added handlers of their own by now.
            logs.configure("serve", settings)
            embedded.preparer.start()
            serving.serve(
                application,
                embedded.settings,
                gate,
                listener,
                grpc_port,
                embedded.preparer.note_request,
                partial(on_ready, url),
            )


def _local_url(scheme: str, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _own_certificate(settings: Settings) -> str:
    """Without its issuers, who vouch for other servers too."""
    chain = Path(settings.require("tls_certificate")).read_text("ascii", errors="ignore")
    return str(re.findall(r"-+BEGIN [A-Z0-9 ]*CERTIFICATE-+[^-]+-+END [^-]+-+", chain)[0])
