"""Grouping work into calls of bounded size, and fetching ahead of a reader."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

from aspectkg.settings import MIB

T = TypeVar("T")
R = TypeVar("R")

# One call to the embedder: enough to keep it busy, and small enough to hold in memory.
IMAGES_PER_CALL = 128
BYTES_PER_CALL = 32 * MIB


def batches(
    items: Iterable[T], count: int, weight: Callable[[T], int] = lambda _: 0, max_weight: int = 0
) -> Iterator[list[T]]:
    """Groups up to `count` items and `max_weight`. A heavier item travels alone."""
    batch: list[T] = []
    load = 0
    for item in items:
        added = weight(item)
        if batch and load + added > max_weight:
            yield batch
            batch, load = [], 0
        batch.append(item)
        load += added
        if len(batch) == count:
            yield batch
            batch, load = [], 0
    if batch:
        yield batch


def read_ahead(fetch: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[R]:
    """Like `map`, with up to `count` fetches under way at once."""
    if count == 1:
        yield from map(fetch, items)
        return
    with ThreadPoolExecutor(count) as pool:
        fetches = (pool.submit(copy_context().run, fetch, item) for item in items)
        ahead = deque(islice(fetches, count))
        while ahead:
            yield ahead.popleft().result()
            ahead.extend(islice(fetches, 1))


def image_batches(files: Iterable[tuple[str, bytes]]) -> Iterator[list[tuple[str, bytes]]]:
    return batches(files, IMAGES_PER_CALL, lambda file: len(file[1]), BYTES_PER_CALL)
