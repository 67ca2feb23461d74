"""Runs a text tower over any number of texts, for any number of callers."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import accumulate, chain
from threading import Lock
from typing import Any, Generic

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from aspectkg.vectors import Vectors, unit
from aspectkg_embedding import hardware
from aspectkg_embedding.towers import Chunk, SentenceTower, TextTower, as_vectors, pack, token_ids

_BATCH_CHUNKS = 64
# A call with more batches is bulk work.
_QUERY_BATCHES = 2


class TextEncoder(Generic[Chunk]):
    """A query that is alone has every core. Queries that meet share a pass on one core.

    Bulk work is shared among the cores, and a query never queues behind it.
    """

    def __init__(self, tower: TextTower[Chunk]) -> None:
        self._tower = tower
        self._bulk, _ = hardware.streams()
        self._queries, _ = hardware.streams()
        self._waiting: deque[tuple[list[Chunk], Future[Vectors]]] = deque()
        self._taking = Lock()

    def __call__(self, texts: Sequence[str]) -> Vectors:
        pieces = [self._tower.chunk(_well_formed(text)) for text in texts]
        owned = [(row, chunk) for row, chunks in enumerate(pieces) for chunk in chunks]
        owned.sort(key=lambda item: -len(item[1]))  # Batches of like lengths need little padding.
        chunks = [chunk for _, chunk in owned]
        runs = pack([len(chunk) for chunk in chunks], self._tower.batch_tokens, _BATCH_CHUNKS)
        sums = np.zeros((len(texts), self._tower.dimensions), np.float32)
        for run, vectors in zip(runs, self._schedule([chunks[run] for run in runs]), strict=True):
            np.add.at(sums, [row for row, _ in owned[run]], vectors)
        return unit(sums)

    def _schedule(self, batches: list[list[Chunk]]) -> list[Vectors]:
        with hardware.working() as alone:
            if len(batches) > _QUERY_BATCHES:
                return list(self._bulk.map(self._encode, batches))
            if alone:
                return [self._encode(batch) for batch in batches]
            # Spread over cores that are busy, each step would wait for the slowest of them.
            futures = [Future[Vectors]() for _ in batches]
            for waiting in zip(batches, futures, strict=True):
                self._waiting.append(waiting)
                self._queries.submit(self._encode_waiting)
            return [future.result() for future in futures]

    def _encode_waiting(self) -> None:
        """Takes as much as fits one pass, which is nothing if an earlier pass took it all."""
        with self._taking:
            sizes = [sum(map(len, batch)) for batch, _ in self._waiting.copy()]
            count = pack(sizes, self._tower.batch_tokens, _BATCH_CHUNKS)[0].stop
            taken = [self._waiting.popleft() for _ in range(count)]
        if taken:
            self._answer(taken)

    def _answer(self, taken: list[tuple[list[Chunk], Future[Vectors]]]) -> None:
        try:
            vectors = self._encode([chunk for batch, _ in taken for chunk in batch])
        except Exception as error:
            if len(taken) > 1:  # Only running each caller's part alone tells whose fault it was.
                for waiting in taken:
                    self._answer([waiting])
            else:
                _, future = taken[0]
                future.set_exception(error)
        else:
            for batch, future in taken:
                future.set_result(vectors[: len(batch)])
                vectors = vectors[len(batch) :]

    @torch.inference_mode()
    def _encode(self, chunks: list[Chunk]) -> Vectors:
        return as_vectors(self._tower(chunks))


class SentenceEncoder(TextEncoder[Any]):
    _tower: SentenceTower[Any]

    @torch.inference_mode()
    def words(self, words: Sequence[str]) -> Vectors:
        pieces = [token_ids(self._tower.tokenizer, _well_formed(word)) for word in words]
        table = self._tower.word_table
        tokens = torch.tensor(list(chain(*pieces)), dtype=torch.long, device=table.device)
        starts = tokens.new_tensor([0, *accumulate(map(len, pieces[:-1]))])
        return as_vectors(embedding_bag(tokens, table, starts))


def _well_formed(text: str) -> str:
    """JSON and command lines can hold lone surrogates, which tokenizers refuse."""
    return text.encode(errors="replace").decode()
