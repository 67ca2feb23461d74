import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from aspectkg_crawler.web import Limits, LocalBudgets

RUNNING = threading.Event()


@pytest.fixture
def clock(monkeypatch):
    """Simulated time, in which every wait ends a little late."""
    clock, late = SimpleNamespace(now=1000.0), random.Random(0)

    def wait(_, seconds):
        clock.now += seconds + late.uniform(0.0001, 0.005)

    monkeypatch.setattr(threading.Condition, "wait", wait)
    monkeypatch.setattr(
        "aspectkg_crawler.web.budgets.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    return clock


def arrivals(clock, limits, delays):
    budgets, seen = LocalBudgets(), []
    for delay in delays:
        with budgets.hold([limits], RUNNING):
            clock.now += delay
            seen.append(clock.now)
    return seen


@pytest.mark.parametrize("per_minute", [20, 200, 2000])
def test_a_busy_client_comes_close_to_the_rate_and_never_passes_it(clock, per_minute):
    jitter = random.Random(1)
    delays = [jitter.uniform(0, 50 / per_minute) for _ in range(5 * per_minute)]
    seen = arrivals(clock, Limits("api", per_minute), delays)
    assert min(b - a for a, b in zip(seen, seen[per_minute:], strict=False)) >= 60
    assert (len(seen) - 1) / (seen[-1] - seen[0]) * 60 >= 0.95 * per_minute


def test_a_call_that_arrives_very_late_does_not_overfill_a_minute(clock):
    seen = arrivals(clock, Limits("api", 20), [10] + [0] * 40)
    assert min(b - a for a, b in zip(seen, seen[20:], strict=False)) >= 60


def test_a_pause_holds_back_its_own_budget(clock):
    budgets = LocalBudgets()
    budgets.pause("api", 30)
    budgets.pause("api", 1)
    with budgets.hold([Limits("media")], RUNNING):
        assert clock.now == 1000
    with budgets.hold([Limits("action"), Limits("api")], RUNNING):
        assert 1030 <= clock.now < 1031


def test_bandwidth_is_used_but_not_passed(clock):
    budgets, media = LocalBudgets(), Limits("media", bits_per_second=8e6)
    for _ in range(100):
        with budgets.hold([media], RUNNING):
            clock.now += 0.05
            clock.now += budgets.charge(media, 100_000)
    assert 10 <= clock.now - 1000 <= 10 / 0.95


def test_threads_share_budgets_taken_in_any_order():
    budgets, running, most = LocalBudgets(), [], []
    limits = [Limits("api", concurrency=3), Limits("media", concurrency=2)]

    def call(number):
        with budgets.hold(limits[:: 1 if number % 2 else -1], RUNNING):
            running.append(number)
            most.append(len(running))
            time.sleep(0.005)
            running.remove(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(40)))
    assert max(most) == 2
