"""The roles that put a service behind gRPC."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError
from aspectkg.interfaces import VectorStore
from aspectkg.rpc import contracts
from aspectkg.rpc.clients import Remote
from aspectkg.rpc.contracts import Contract
from aspectkg.settings import Settings


@dataclass(frozen=True)
class Offer:
    services: Mapping[Contract, object]
    ready: Callable[[], object]
    """Raises while the role can't do its work."""
    alive: Callable[[], object] = lambda: None
    """Raises once it never will again."""


def open_blobs(settings: Settings) -> BlobStore:
    return BlobStore.at(settings.require("blob_url"))


@contextmanager
def kg(settings: Settings) -> Iterator[Offer]:
    from aspectkg_kg.attributes import SqlAttributes
    from aspectkg_kg.curation import SqlCuration
    from aspectkg_kg.database import Database
    from aspectkg_kg.jobs import SqlJobStore
    from aspectkg_kg.objects import SqlInstances
    from aspectkg_kg.service import SqlMetadata
    from aspectkg_kg.tasks import SqlTaskStore

    with closing(Database.postgres(settings.require("database_url"))) as database:
        metadata = SqlMetadata(database)
        services = {
            contracts.METADATA: metadata,
            contracts.CURATION: SqlCuration(database),
            contracts.INSTANCES: SqlInstances(database),
            contracts.ATTRIBUTES: SqlAttributes(database),
            contracts.JOBS: SqlJobStore(database),
            contracts.TASKS: SqlTaskStore(database, settings),
        }
        yield Offer(services, metadata.spaces)


@contextmanager
def retrieval(settings: Settings) -> Iterator[Offer]:
    from aspectkg_retrieval.air.service import RetrieverService
    from aspectkg_retrieval.similarity.service import SimilarityService

    blobs = open_blobs(settings)
    with _vectors(settings) as store, closing(Remote(settings, settings.outage_patience)) as remote:
        retriever = RetrieverService(
            remote.embedder(),
            remote.metadata(),
            remote.curation(),
            store,
            remote.jobs(),
            blobs,
            settings,
        )
        comparer = SimilarityService(
            remote.embedder(),
            remote.classifier(),
            store,
            remote.jobs(),
            blobs,
            lambda: blobs,
            settings,
        )
        services = {
            contracts.VECTORS: store,
            contracts.RETRIEVER: retriever,
            contracts.COMPARER: comparer,
        }
        yield Offer(services, store.collections)


@contextmanager
def _vectors(settings: Settings) -> Iterator[VectorStore]:
    if settings.qdrant_url:
        from aspectkg_retrieval.qdrant import QdrantVectorStore

        with closing(QdrantVectorStore.connect(settings)) as served:
            yield served
        return
    if not (folder := settings.vectors_folder):
        raise InvalidInputError("Set ASPECTKG_QDRANT_URL or ASPECTKG_VECTORS_FOLDER.")

    from aspectkg_cli.ownership import Ownership
    from aspectkg_retrieval.edge import EdgeVectorStore

    folder.mkdir(parents=True, exist_ok=True)
    ownership = Ownership(folder)
    ownership.claim(timeout=60, on_claimed=lambda: None)
    try:
        with closing(EdgeVectorStore(folder, lambda: None)) as store:
            yield store
    finally:
        ownership.release()


@contextmanager
def embedding(settings: Settings) -> Iterator[Offer]:
    from aspectkg_embedding.classifier import ClassifierService
    from aspectkg_embedding.multilingual import MultilingualService
    from aspectkg_embedding.objects.service import DetectorService, Stores
    from aspectkg_embedding.scheduling import BatchingEmbedder
    from aspectkg_embedding.service import EmbeddingService

    models = EmbeddingService(settings)
    models.load()
    with (
        closing(BatchingEmbedder(models, settings)) as embedder,
        closing(Remote(settings, settings.outage_patience)) as remote,
    ):
        stores = None
        if settings.blob_url:  # Only a trained detector needs the graph.
            stores = Stores(remote.metadata(), remote.jobs(), open_blobs(settings))
        services = {
            contracts.EMBEDDER: embedder,
            contracts.CLASSIFIER: ClassifierService(settings),
            contracts.MULTILINGUAL: MultilingualService(settings),
            contracts.DETECTOR: DetectorService(embedder, settings, stores),
        }
        yield Offer(services, lambda: None, embedder.require_working)


@contextmanager
def crawler(settings: Settings) -> Iterator[Offer]:
    from aspectkg_crawler.service import CrawlerService

    settings.require("redis_url")  # Without it, each replica would spend a host's whole budget.
    blobs = open_blobs(settings)
    with closing(Remote(settings, settings.outage_patience)) as remote:
        service = CrawlerService(blobs, settings, remote.metadata())
        yield Offer({contracts.CRAWLER: service}, blobs.require_reachable)


@contextmanager
def enrichment(settings: Settings) -> Iterator[Offer]:
    from aspectkg_enrichment.attributes.service import AttributeService
    from aspectkg_enrichment.objects.service import ObjectService

    blobs = open_blobs(settings)
    with closing(Remote(settings, settings.outage_patience)) as remote:
        objects = ObjectService(
            remote.detector(),
            remote.embedder(),
            remote.metadata(),
            remote.instances(),
            remote.vectors(),
            remote.jobs(),
            blobs,
            settings,
        )
        classifier = AttributeService(
            remote.multilingual(),
            remote.embedder(),
            remote.metadata(),
            remote.attributes(),
            remote.vectors(),
            remote.jobs(),
            blobs,
            lambda: blobs,
        )
        services = {contracts.OBJECTS: objects, contracts.RECORDS: classifier}
        yield Offer(services, blobs.require_reachable)


@contextmanager
def eal(settings: Settings) -> Iterator[Offer]:
    from aspectkg_eal.service import LinkerService

    blobs = open_blobs(settings)
    with closing(Remote(settings, settings.outage_patience)) as remote:
        service = LinkerService(
            remote.embedder(), remote.metadata(), remote.vectors(), remote.jobs(), blobs, settings
        )

        def ready() -> None:
            blobs.require_reachable()
            for role in ("kg", "embedding"):
                remote.connection(role).require_ready()

        yield Offer({contracts.LINKER: service}, ready)
