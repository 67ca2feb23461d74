import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import REGISTRY

from aspectkg import context
from aspectkg.errors import DeadlineError, ModelError, OutageError, OverloadedError, TooLargeError
from aspectkg.settings import Settings
from aspectkg_embedding.scheduling import BatchingEmbedder
from aspectkg_embedding.service import EmbeddingService
from tests.embedding.support import TEXTS, cosines, photographs


def metric(name, priority, kind="queries"):
    labels = {"kind": kind, "priority": priority}
    return REGISTRY.get_sample_value(f"aspectkg_embedding_{name}", labels) or 0


def until(condition):
    for _ in range(10_000):
        if condition():
            return
        time.sleep(0.002)
    pytest.fail("It never happened.")


class Rig:
    """A model that a test can hold up, on a clock that only its work moves. Texts are numbers."""

    def __init__(self, seconds_per_item, settings):
        self.now, self.seconds_per_item = time.monotonic(), seconds_per_item
        self.batches, self.open = [], threading.Event()
        self.open.set()
        self.embed_passages = lambda texts: np.ones((len(texts), 1), np.float32)
        self.embedder = BatchingEmbedder(self, Settings(**settings))
        self.pool = ThreadPoolExecutor(32)

    def embed_queries(self, texts):
        self.batches.append(texts)
        self.open.wait()
        self.now += self.seconds_per_item * len(texts)
        return np.array([[float(text)] for text in texts], np.float32)

    def call(self, items, **request):
        with context.handling(**request):
            return self.embedder.embed_queries(list(map(str, items)))[:, 0].tolist()

    def hold(self):
        self.open.clear()
        self.pool.submit(self.call, [0])
        until(lambda: self.batches)
        self.batches.clear()

    def queue(self, items, **request):
        priority = "bulk" if request.get("bulk") else "query"
        before = metric("queue_items", priority)
        future = self.pool.submit(self.call, items, **request)
        until(lambda: future.done() or metric("queue_items", priority) > before)
        return future


@pytest.fixture
def make(monkeypatch):
    rigs = []

    def make(seconds_per_item=0.0, **settings):
        rigs.append(rig := Rig(seconds_per_item, settings))
        clock = SimpleNamespace(monotonic=lambda: rig.now)
        monkeypatch.setattr("aspectkg_embedding.scheduling.time", clock)
        return rig

    yield make
    for rig in rigs:
        rig.open.set()
        rig.embedder.close()
        rig.pool.shutdown()


def test_calls_that_queued_share_a_batch_and_queries_go_first(make):
    rig, before = make(), metric("items_total", "bulk")
    rig.hold()
    calls = [
        rig.queue([1, 2], bulk=True),
        rig.queue([3]),
        rig.queue([4], bulk=True),
        rig.queue([5]),
    ]
    rig.now += 0.5
    assert metric("queue_age_seconds", "bulk") == pytest.approx(0.5)
    assert rig.embedder.embed_passages(["another model is not held up"]).shape == (1, 1)
    rig.open.set()
    assert [call.result() for call in calls] == [[1, 2], [3], [4], [5]]
    assert rig.batches == [["3", "5"], ["1", "2", "4"]]
    assert (metric("items_total", "bulk") - before, metric("queue_items", "bulk")) == (3, 0)


@pytest.mark.parametrize(
    ("per_second", "least", "most"), [(8, 2, 3), (50, 12, 14), (2000, 450, 550)]
)
def test_slices_fit_the_speed_of_the_model(make, per_second, least, most):
    rig, items = make(1 / per_second), list(range(max(200, 2 * per_second)))
    assert rig.call(items, bulk=True) == items
    assert least <= len(rig.batches[-2]) <= most


def test_a_long_query_neither_starves_bulk_work_nor_holds_up_a_short_one(make):
    rig = make(0.03)
    rig.hold()
    calls = [rig.queue([1] * 200, bulk=True), rig.queue([2] * 200), rig.queue([3])]
    rig.open.set()
    assert [len(call.result()) for call in calls] == [200, 200, 1]
    assert "3" in rig.batches[1]
    first = [batch[0] for batch in rig.batches[:20]]
    assert 3 <= first.count("1") <= 5


@pytest.mark.parametrize("limit", [{"embedding_queue": 8}, {"embedding_queue_bytes": 8}])
def test_a_full_queue_refuses_at_once_and_keeps_room_for_queries(make, limit):
    rig = make(**limit)
    rig.hold()
    admitted = [rig.queue([1] * 6, bulk=True)]
    with pytest.raises(OverloadedError):
        rig.call([1], bulk=True)
    admitted += [rig.queue([2]), rig.queue([3])]
    with pytest.raises(OverloadedError):
        rig.call([4])
    rig.open.set()
    assert [call.result() for call in admitted] == [[1] * 6, [2], [3]]
    assert rig.call([4]) == [4]


def test_one_call_larger_than_the_queue_is_admitted_and_shuts_out_no_query(make):
    rig = make(embedding_queue=8)
    rig.hold()
    admitted = [rig.queue([1] * 50, bulk=True), rig.queue([2] * 4), rig.queue([3] * 4)]
    with pytest.raises(OverloadedError):
        rig.call([1] * 50, bulk=True)
    rig.open.set()
    assert [len(call.result()) for call in admitted] == [50, 4, 4]


def test_work_past_its_deadline_is_dropped(make):
    rig = make()
    rig.hold()
    with pytest.raises(DeadlineError):
        rig.call([1], timeout=0.01)
    assert metric("queue_items", "query") == 0
    late, patient = rig.queue([2], timeout=100), rig.queue([3])
    rig.now += 1000
    rig.open.set()
    assert isinstance(late.exception(), DeadlineError)
    assert (patient.result(), rig.batches) == ([3], [["3"]])


def test_one_callers_failure_is_its_own(make):
    rig = make()
    rig.hold()
    calls = [rig.queue([1]), rig.queue(["bad"] + [9] * 100), rig.queue([2])]
    rig.open.set()
    assert isinstance(calls[1].exception(), ValueError)
    assert (calls[0].result(), calls[2].result()) == ([1], [2])


def test_closing_ends_waiting_calls(make):
    rig = make()
    rig.hold()
    waiting = rig.queue([1])
    closed = rig.pool.submit(rig.embedder.close)
    assert isinstance(waiting.exception(), OutageError)
    rig.open.set()
    closed.result()
    with pytest.raises(OutageError):
        rig.call([2])


def test_real_models_give_the_unbatched_results():
    settings = Settings(max_text_chars=1000)
    service, photos = EmbeddingService(settings), photographs()
    images = [[photos[0]], [b"broken"], [photos[1], b"", photos[2]], photos * 4, []]
    texts = [[text] for text in TEXTS] + [TEXTS * 3]
    with closing(BatchingEmbedder(service, settings)) as embedder, ThreadPoolExecutor(8) as pool:
        for given, result in zip(images, pool.map(embedder.embed_images, images), strict=True):
            alone = service.embed_images(given)
            assert (result.outcomes, len(result.vectors)) == (alone.outcomes, len(alone.vectors))
            assert all(cosines(*p) > 0.999 for p in zip(result.vectors, alone.vectors, strict=True))
        too_long = pool.submit(embedder.embed_queries, ["a" * 1001])
        for method in ("embed_queries", "embed_passages", "embed_words"):
            for given, result in zip(
                texts, pool.map(getattr(embedder, method), texts), strict=True
            ):
                assert np.linalg.norm(result - getattr(service, method)(given), axis=1).max() < 0.04
        assert isinstance(too_long.exception(), TooLargeError)
        assert embedder.models() == service.models()


def test_a_model_that_hangs_or_fails_on_any_input_is_beyond_help(make):
    rig = make()
    with pytest.raises(ValueError, match="no number"):
        rig.call(["no number"])
    rig.embedder.require_working()

    rig.batches.clear()
    rig.hold()
    rig.embedder.require_working()
    rig.now += 601
    with pytest.raises(ModelError, match="600 seconds"):
        rig.embedder.require_working()

    rig.open.set()
    rig.call([1])
    rig.seconds_per_item = None  # Every call now crashes.
    with pytest.raises(TypeError):
        rig.call([1])
    with pytest.raises(ModelError, match="any input"):
        rig.embedder.require_working()
