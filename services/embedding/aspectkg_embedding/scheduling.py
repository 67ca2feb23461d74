"""Shares the models among many callers: batches across calls, queries first, a bounded queue.

Each model has its own queue and thread, so a text never waits for a batch of images.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from prometheus_client import Counter, Gauge, Histogram

from aspectkg import context
from aspectkg.errors import (
    AspectKGError,
    DeadlineError,
    ErrorInfo,
    ModelError,
    OutageError,
    OverloadedError,
)
from aspectkg.interfaces import Embedder
from aspectkg.metrics import SECONDS
from aspectkg.settings import MIB, Settings
from aspectkg.vectors import ImageInfo, ImageVectors, Vectors, stacked

Item = TypeVar("Item", bound=bytes | str)
Result = TypeVar("Result")

# A batch is sized to take this long, on whatever hardware. A query waits for one at most.
_SLICE_SECONDS = 0.25
# Bulk work gets a slice after queries have had the model for this long.
_QUERY_TURN_SECONDS = 1
_HUNG_SECONDS = 600
_BULK_SHARE = 0.75
_FIRST_SLICE = 8
# With fewer images, a core that another process takes leaves the rest waiting for it too often.
_LEAST_IMAGES = 16
# An item's cost is 1, and 1 more for each of these in its size.
_BYTES_PER_COST = MIB
_CHARACTERS_PER_COST = 64
_QUERY, _BULK = "query", "bulk"

_LABELS = ["kind", "priority"]
_DEPTH = Gauge("aspectkg_embedding_queue_items", "Items that wait for a model.", _LABELS)
_AGE = Gauge("aspectkg_embedding_queue_age_seconds", "Age of the oldest waiting call.", _LABELS)
_WAIT = Histogram(
    "aspectkg_embedding_wait_seconds", "Time until a call's first batch.", _LABELS, buckets=SECONDS
)
_BATCH_SIZE = Histogram(
    "aspectkg_embedding_batch_items",
    "Items in a batch.",
    _LABELS,
    buckets=[2**power for power in range(12)],
)
_MODEL_SECONDS = Counter("aspectkg_embedding_model_seconds", "Time spent in a model.", _LABELS)
_ITEMS = Counter("aspectkg_embedding_items", "Items that went through a model.", _LABELS)


def _priority() -> str:
    return _BULK if context.current().bulk else _QUERY


def _count_batch(kind: str, priority: str, items: int, seconds: float) -> None:
    _BATCH_SIZE.labels(kind, priority).observe(items)
    _MODEL_SECONDS.labels(kind, priority).inc(seconds)
    _ITEMS.labels(kind, priority).inc(items)


@dataclass(eq=False)
class _Call(Generic[Item, Result]):
    items: Sequence[Item]
    size: int
    priority: str
    deadline: float | None
    arrived: float
    oversized: bool = False
    taken: int = 0
    results: list[Result] = field(default_factory=list)
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)


_Batch = list[tuple[_Call[Item, Result], Sequence[Item]]]


class _Lane(Generic[Item, Result]):
    """One model's queue, and the thread that runs it. `model` gives one result for each item."""

    def __init__(
        self,
        kind: str,
        model: Callable[[list[Item]], list[Result]],
        size_per_cost: int,
        settings: Settings,
        least_items: int = 1,
    ) -> None:
        self._least_items = least_items
        self._kind = kind
        self._model = model
        self._size_per_cost = size_per_cost
        self._settings = settings
        self._queues: dict[str, deque[_Call[Item, Result]]] = {_QUERY: deque(), _BULK: deque()}
        self._changed = threading.Condition()
        self._closed = False
        self._slice: float = _FIRST_SLICE
        self._bulk_passed_over = 0.0
        self.busy_since: float | None = None
        self.crashed = False
        for priority in self._queues:
            _DEPTH.labels(kind, priority).set_function(partial(self._depth, priority))
            _AGE.labels(kind, priority).set_function(partial(self._age, priority))
        self._thread = threading.Thread(target=self._work, name=f"batch-{kind}", daemon=True)
        self._thread.start()

    def __call__(self, items: Sequence[Item]) -> list[Result]:
        request = context.current()
        timeout = request.seconds_left()
        if not items:
            return []
        call = _Call[Item, Result](
            items, sum(map(len, items)), _priority(), request.deadline, time.monotonic()
        )
        with self._changed:
            self._admit(call)
            self._changed.notify()
        if not call.done.wait(timeout):
            self._expire(call)
        if call.error:
            raise call.error
        return call.results

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for call in [*self._queues[_QUERY], *self._queues[_BULK]]:
                self._fail(call, OutageError("The embedding service is stopping."))
            self._changed.notify()
        self._thread.join()

    def _admit(self, call: _Call[Item, Result]) -> None:
        if self._closed:
            raise OutageError("The embedding service is stopping.")
        queue = self._queues[call.priority]
        share = _BULK_SHARE if call.priority == _BULK else 1
        fits = self._fill([call, *queue]) <= share
        fits &= self._fill([call, *self._queues[_QUERY], *self._queues[_BULK]]) <= 1
        if queue and not fits:
            raise OverloadedError(f"Too many {self._kind} are waiting to be embedded. Try again.")
        # A call that could never fit waits beside the queue's room, so it shuts nobody out.
        call.oversized = not fits
        queue.append(call)

    def _fill(self, calls: list[_Call[Item, Result]]) -> float:
        """The share of the queue that these calls take."""
        counted = [call for call in calls if not call.oversized]
        return max(
            sum(len(call.items) for call in counted) / self._settings.embedding_queue,
            sum(call.size for call in counted) / self._settings.embedding_queue_bytes,
        )

    def _fail(self, call: _Call[Item, Result], error: Exception) -> None:
        with self._changed:
            if call in self._queues[call.priority]:
                self._queues[call.priority].remove(call)
            if not call.done.is_set():
                call.error = error
                call.done.set()

    def _expire(self, call: _Call[Item, Result]) -> None:
        self._fail(call, DeadlineError("The request ran out of time in the embedding queue."))

    def _work(self) -> None:
        while self._step():
            pass

    def _step(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or any(self._queues.values()))
            if self._closed:
                return False
            is_bulk_due = self._queues[_BULK] and self._bulk_passed_over >= _QUERY_TURN_SECONDS
            priority = _BULK if is_bulk_due or not self._queues[_QUERY] else _QUERY
            batch, cost = self._take(priority)
        self.busy_since = started = time.monotonic()
        worked = bool(batch) and self._run(batch, priority)
        self.busy_since, seconds = None, time.monotonic() - started
        is_passing_over = priority == _QUERY and self._queues[_BULK]
        self._bulk_passed_over = self._bulk_passed_over + seconds if is_passing_over else 0
        if worked:
            self._resize(cost, seconds)
        return True

    def _take(self, priority: str) -> tuple[_Batch[Item, Result], float]:
        """What has queued, up to one slice, and its cost."""
        queue, now = self._queues[priority], time.monotonic()
        batch: _Batch[Item, Result] = []
        cost, items = 0.0, 0

        def has_room() -> bool:
            return cost < self._slice or items < self._least_items

        while queue and has_room():
            call = queue[0]
            if call.deadline is not None and call.deadline <= now:
                self._expire(call)
                continue
            if not (start := call.taken):
                _WAIT.labels(self._kind, priority).observe(now - call.arrived)
            while call.taken < len(call.items) and has_room():
                cost += 1 + len(call.items[call.taken]) / self._size_per_cost
                call.taken += 1
                items += 1
            batch.append((call, call.items[start : call.taken]))
            if call.taken == len(call.items):
                queue.popleft()
        return batch, cost

    def _run(self, batch: _Batch[Item, Result], priority: str) -> bool:
        items = [item for _, part in batch for item in part]
        started = time.monotonic()
        try:
            results = iter(self._model(items))
        except Exception as error:
            self.crashed |= not isinstance(error, AspectKGError)
            if len(batch) == 1:
                self._fail(batch[0][0], error)
                return False
        else:
            _count_batch(self._kind, priority, len(items), time.monotonic() - started)
            for call, part in batch:
                call.results += [result for _, result in zip(part, results, strict=False)]
                self._move_on(call)
            return True
        # Only running each caller's part alone tells whose fault it was.
        for share in batch:
            self._run([share], priority)
        return False

    def _move_on(self, call: _Call[Item, Result]) -> None:
        with self._changed:
            queries = self._queues[_QUERY]
            if len(call.results) == len(call.items):
                call.done.set()
            elif queries and queries[0] is call:  # A long query lets short ones pass.
                queries.rotate(-1)

    def _resize(self, cost: float, seconds: float) -> None:
        """By at most a factor of two, since one batch may be odd, or have loaded the model."""
        if seconds > _SLICE_SECONDS:
            fitting = cost * _SLICE_SECONDS / seconds
            self._slice = min(self._slice, max(fitting, self._slice / 2, 1))
        else:
            self._slice = max(self._slice, cost / max(seconds / _SLICE_SECONDS, 0.5))

    def _depth(self, priority: str) -> int:
        with self._changed:
            return sum(len(call.items) - call.taken for call in self._queues[priority])

    def _age(self, priority: str) -> float:
        with self._changed:
            now = time.monotonic()
            return max((now - call.arrived for call in self._queues[priority]), default=0)


class BatchingEmbedder:
    """Implements `aspectkg.interfaces.Embedder` for any number of threads.

    Calls raise `OverloadedError` at once when the queue is full, and `DeadlineError` when their
    request's time is up.
    """

    def __init__(self, inner: Embedder, settings: Settings) -> None:
        self._inner = inner

        def text_lane(kind: str, embed: Callable[[list[str]], Vectors]) -> _Lane[str, Vectors]:
            return _Lane(kind, lambda texts: list(embed(texts)), _CHARACTERS_PER_COST, settings)

        self._images = _Lane("images", self._each_image, _BYTES_PER_COST, settings, _LEAST_IMAGES)
        self._queries = text_lane("queries", inner.embed_queries)
        self._passages = text_lane("passages", inner.embed_passages)

    def models(self) -> dict[str, str]:
        return self._inner.models()

    def embed_images(self, images: Sequence[bytes]) -> ImageVectors:
        results = self._images(images)
        rows = [row for _, row in results if row is not None]
        return ImageVectors([outcome for outcome, _ in results], stacked(rows))

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return stacked(self._queries(texts))

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return stacked(self._passages(texts))

    def embed_words(self, words: Sequence[str]) -> Vectors:
        """A look-up in a table, which gains nothing from a batch, so it joins no queue."""
        context.current().seconds_left()
        started = time.monotonic()
        vectors = self._inner.embed_words(words)
        _count_batch("words", _priority(), len(words), time.monotonic() - started)
        return vectors

    def require_working(self) -> None:
        """Raises `ModelError` if only a restart can help, as after a fault of the GPU."""
        for lane in (self._images, self._queries, self._passages):
            if (since := lane.busy_since) and time.monotonic() - since > _HUNG_SECONDS:
                raise ModelError(f"A batch has been in a model for over {_HUNG_SECONDS} seconds.")
            if lane.crashed:
                lane.crashed = False
                try:  # The fault may have been the input's.
                    self._inner.embed_queries(["1"])
                except Exception as error:
                    raise ModelError(f"The model fails on any input: {error!s:.500}") from error

    def close(self) -> None:
        """Finishes the running batches. Calls that still wait raise `OutageError`."""
        for lane in (self._images, self._queries, self._passages):
            lane.close()

    def _each_image(
        self, images: list[bytes]
    ) -> list[tuple[ImageInfo | ErrorInfo, Vectors | None]]:
        result = self._inner.embed_images(images)
        rows = iter(result.vectors)
        return [(o, next(rows) if isinstance(o, ImageInfo) else None) for o in result.outcomes]
