"""The seven text features of AspectMMKG (section 3.3), for top-level aspects."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from aspectkg.mining.documents import Document
from aspectkg.vectors import Vectors, unit
from aspectkg_eal.features import bm25_weight
from aspectkg_eal.profiles import Matrix
from aspectkg_eal.text import words

PAPER_FEATURES = (
    "name_bm25",
    "name_tfidf",
    "name_vectors",
    "content_bm25",
    "content_tfidf",
    "content_overlap",
    "content_vectors",
)
WordVectors = Callable[[Sequence[str]], Vectors]


def _aspects(document: Document) -> list[tuple[str, str]]:
    """Each top-level aspect's name, and its content with its subsections and their headings."""
    contents: dict[str, list[str]] = {}
    for section in document.sections[1:]:
        contents.setdefault(section.path[0], []).extend((section.path[-1], section.text))
    return [(name, "\n".join(parts)) for name, parts in contents.items()]


def paper_features(
    documents: Sequence[Document], contexts: Sequence[str], word_vectors: WordVectors
) -> list[Matrix]:
    """For each context, a row for each aspect of its document. All aspects form the collection."""
    spans: dict[Document, slice] = {}
    aspects: list[tuple[str, str]] = []
    for document in dict.fromkeys(documents):
        own = _aspects(document)
        spans[document] = slice(len(aspects), len(aspects) + len(own))
        aspects += own
    texts = [*(name for name, _ in aspects), *(content for _, content in aspects), *contexts]
    vocabulary, counts = _count(texts)
    names, contents = counts[: len(aspects)], counts[len(aspects) : 2 * len(aspects)]
    queries = counts[2 * len(aspects) :]

    holders = (contents > 0).sum(axis=0)
    idf = np.log((1 + len(aspects)) / (1 + holders)) + 1
    bm25_idf = np.log(1 + (len(aspects) - holders + 0.5) / (holders + 0.5))
    table = word_vectors(vocabulary)
    weighted = [_tfidf(matrix, idf) for matrix in (names, contents, queries)]
    dense = [unit(matrix @ table) for matrix in weighted]
    present = (queries > 0).astype(np.float32)

    # Every pair of a context and one of its aspects.
    ranges = [np.arange(spans[d].start, spans[d].stop) for d in documents]
    aspect = np.concatenate(ranges)
    query = np.repeat(np.arange(len(ranges)), [len(own) for own in ranges])

    def product(of_queries: sparse.csr_array, of_aspects: sparse.csr_array) -> Matrix:
        rows = (of_aspects[spans[d]] @ of_queries[[i]].T for i, d in enumerate(documents))
        return np.concatenate([row.toarray().ravel() for row in rows])

    columns = [
        product(present, _bm25(names, bm25_idf)),
        product(weighted[2], weighted[0]),
        np.einsum("ij,ij->i", dense[2][query], dense[0][aspect]),
        product(present, _bm25(contents, bm25_idf)),
        product(weighted[2], weighted[1]),
        product(present, (contents > 0).astype(np.float32)),
        np.einsum("ij,ij->i", dense[2][query], dense[1][aspect]),
    ]
    features = np.column_stack(columns).astype(np.float32)
    return np.split(features, np.cumsum([len(own) for own in ranges])[:-1])


def _count(texts: Sequence[str]) -> tuple[list[str], sparse.csr_array]:
    index: dict[str, int] = {}
    columns: list[int] = []
    values: list[int] = []
    starts = [0]
    for text in texts:
        counted = Counter(words(text))
        columns += [index.setdefault(word, len(index)) for word in counted]
        values += counted.values()
        starts.append(len(columns))
    shape = (len(texts), len(index))
    return list(index), sparse.csr_array((np.array(values, np.float32), columns, starts), shape)


def _row_of_each(matrix: sparse.csr_array, by_row: Matrix) -> Matrix:
    return np.repeat(by_row, np.diff(matrix.indptr))


def _tfidf(counts: sparse.csr_array, idf: Matrix) -> sparse.csr_array:
    """Log-normalised term frequency, at unit length."""
    weights = counts.copy()
    weights.data = (1 + np.log(counts.data)) * idf[counts.indices]
    weights.data /= _row_of_each(counts, np.sqrt((weights * weights).sum(axis=1)))
    return weights


def _bm25(counts: sparse.csr_array, idf: Matrix) -> sparse.csr_array:
    weights = counts.copy()
    lengths = counts.sum(axis=1)
    relative = _row_of_each(counts, lengths / lengths.mean())
    weights.data = bm25_weight(counts.data, relative) * idf[counts.indices]
    return weights
