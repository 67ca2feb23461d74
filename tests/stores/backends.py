"""Each way of keeping each store, as a function of pytest's `request` that yields an empty one."""

import os
import secrets
from contextlib import closing

from qdrant_client import QdrantClient

from aspectkg.blobs import BlobStore
from aspectkg.rpc import contracts
from aspectkg.settings import Settings
from aspectkg_kg.database import Database
from aspectkg_kg.jobs import SqlJobStore
from aspectkg_kg.service import SqlMetadata
from aspectkg_retrieval.edge import EdgeVectorStore
from aspectkg_retrieval.qdrant import QdrantVectorStore
from tests.rpc.support import served

_QDRANT_URL = os.environ.get("ASPECTKG_TEST_QDRANT_URL")


def use_s3(seaweed, monkeypatch):
    """Points the S3 client at this server alone, whatever the developer's shell has set."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in seaweed.environment().items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)


def folder(request):
    yield BlobStore.at(str(request.getfixturevalue("tmp_path") / "blobs"))


def s3(request):
    seaweed = request.getfixturevalue("seaweed")
    use_s3(seaweed, request.getfixturevalue("monkeypatch"))
    yield BlobStore.at(seaweed.new_prefix())


def sqlite(request):
    with closing(Database.sqlite(request.getfixturevalue("tmp_path") / "graph.db")) as database:
        yield SqlMetadata(database), SqlJobStore(database)


def postgresql(request):
    url = request.getfixturevalue("postgres").new_database()
    with closing(Database.postgres(url)) as database:
        yield SqlMetadata(database), SqlJobStore(database)


def edge(request):
    vectors_folder = request.getfixturevalue("tmp_path") / "vectors"
    with closing(EdgeVectorStore(vectors_folder, claim=lambda: None)) as store:
        yield store


def qdrant_local(request):
    with closing(QdrantVectorStore(QdrantClient(":memory:"), Settings())) as store:
        yield store


def qdrant_server(request):
    settings = Settings(
        qdrant_url=_QDRANT_URL,
        qdrant_api_key=os.environ.get("ASPECTKG_TEST_QDRANT_API_KEY", ""),
        qdrant_prefix=f"test-{secrets.token_hex(6)}",
    )
    with closing(QdrantVectorStore.connect(settings)) as store:
        yield store
        for collection in store.collections():
            store.drop(collection)


def sql_over_grpc(request):
    for metadata, jobs in sqlite(request):
        with served({contracts.METADATA: metadata, contracts.JOBS: jobs}) as remote:
            yield remote.metadata(), remote.jobs()


def edge_over_grpc(request):
    for store in edge(request):
        with served({contracts.VECTORS: store}) as remote:
            yield remote.vectors()


BLOBS = [folder, s3]
SQL = [sqlite, postgresql, sql_over_grpc]
"""Each yields a `Metadata` and a `JobStore`."""
VECTORS = [edge, edge_over_grpc, qdrant_local, *([qdrant_server] if _QDRANT_URL else [])]
