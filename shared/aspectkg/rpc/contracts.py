"""Which proto service carries which interface, and how a call's circumstances travel."""

from collections.abc import Mapping
from typing import NamedTuple

from google.protobuf.descriptor import FileDescriptor, ServiceDescriptor

from aspectkg import interfaces, objects, similarity
from aspectkg.attributes import AttributeStore
from aspectkg.classifying_api import MultilingualEncoder, RecordClassifier
from aspectkg.detecting import Detector
from aspectkg.graph import Graph
from aspectkg.names import digest
from aspectkg.settings import MIB, Settings
from aspectkg.v1 import (
    crawler_pb2,
    eal_pb2,
    embedding_pb2,
    enrichment_pb2,
    graph_pb2,
    kg_pb2,
    retrieval_pb2,
)

ERROR_TRAILER = "aspectkg-error-bin"
BULK_HEADER = "aspectkg-bulk"
MODELS_HEADER = "aspectkg-models"
MOST_METADATA_BYTES = 128 * 1024


class Contract(NamedTuple):
    interface: type
    service: ServiceDescriptor


def _contract(interface: type, file: FileDescriptor, name: str) -> Contract:
    return Contract(interface, file.services_by_name[name])


GRAPH = _contract(Graph, graph_pb2.DESCRIPTOR, "GraphService")
CRAWLER = _contract(interfaces.Crawler, crawler_pb2.DESCRIPTOR, "CrawlerService")
EMBEDDER = _contract(interfaces.Embedder, embedding_pb2.DESCRIPTOR, "EmbeddingService")
DETECTOR = _contract(Detector, embedding_pb2.DESCRIPTOR, "DetectorService")
VECTORS = _contract(interfaces.VectorStore, retrieval_pb2.DESCRIPTOR, "VectorService")
METADATA = _contract(interfaces.Metadata, kg_pb2.DESCRIPTOR, "MetadataService")
RETRIEVER = _contract(interfaces.Retriever, retrieval_pb2.DESCRIPTOR, "RetrieverService")
CLASSIFIER = _contract(similarity.Classifier, embedding_pb2.DESCRIPTOR, "ClassifierService")
COMPARER = _contract(similarity.Comparer, retrieval_pb2.DESCRIPTOR, "SimilarityService")
CURATION = _contract(interfaces.Curation, kg_pb2.DESCRIPTOR, "CurationService")
JOBS = _contract(interfaces.JobStore, kg_pb2.DESCRIPTOR, "JobService")
TASKS = _contract(interfaces.TaskStore, kg_pb2.DESCRIPTOR, "TaskService")
INSTANCES = _contract(objects.InstanceStore, kg_pb2.DESCRIPTOR, "InstanceService")
ATTRIBUTES = _contract(AttributeStore, kg_pb2.DESCRIPTOR, "AttributeService")
OBJECTS = _contract(objects.ObjectFinder, enrichment_pb2.DESCRIPTOR, "ObjectService")
MULTILINGUAL = _contract(MultilingualEncoder, embedding_pb2.DESCRIPTOR, "MultilingualService")
RECORDS = _contract(RecordClassifier, enrichment_pb2.DESCRIPTOR, "RecordClassifierService")
LINKER = _contract(interfaces.Linker, eal_pb2.DESCRIPTOR, "LinkerService")


def most_message_bytes(settings: Settings) -> int:
    """Between services: room for the largest request, image or parsed page."""
    largest = max(settings.max_request_bytes, settings.max_image_bytes, 2 * settings.max_page_bytes)
    return min(largest + MIB, 2**31 - 1)


def models_token(models: Mapping[str, str]) -> str:
    return digest(*sorted(f"{space}={model}" for space, model in models.items()))
