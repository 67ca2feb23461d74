"""Labelled examples: mined from a graph, or read from eal-dataset-2020 records."""

from collections import defaultdict
from itertools import islice

from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError
from aspectkg.interfaces import Metadata
from aspectkg.mining import cases
from aspectkg.mining.cases import Case
from aspectkg.mining.documents import Document
from aspectkg.names import digest
from aspectkg_eal import contexts
from aspectkg_eal.library import Library


def of_example(example: Example, document: Document) -> Case:
    for top in document.tops:
        if example.true_aspect in document.sections[top].anchors:
            return Case("records", document, contexts.of_example(example), top)
    raise InvalidInputError(f"The true aspect of {example.id} is not among its candidates.")


def mine(metadata: Metadata, library: Library, limit: int) -> list[Case]:
    """Up to `limit` cases, about entities taken in an arbitrary but fixed order."""
    entities = sorted(metadata.versions(None), key=digest)
    names = defaultdict(list)
    for name in metadata.names():
        names[name.entity_id].append(name.name)
    documents = (document for entity in entities for document in library.documents(entity))
    targets = ((d, names[d.entity_id]) for d in islice(filter(cases.has_choice, documents), limit))
    sources = (document for entity in entities for document in library.documents(entity))
    return list(islice(cases.mine(targets, sources, library.documents), limit))
