import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from types import SimpleNamespace

import pytest
from redis import Redis
from redis.client import Pipeline

from aspectkg.errors import OutageError
from aspectkg.settings import Settings
from aspectkg_crawler.service import CrawlerService
from aspectkg_crawler.web import FetchError, Limits, LocalBudgets, redis_budgets
from aspectkg_crawler.web.redis_budgets import RedisBudgets
from demo import servers
from tests.servers import need

RUNNING = threading.Event()


@pytest.fixture
def url(redis):
    with Redis.from_url(redis.url) as client:
        client.flushall()
    return redis.url


@pytest.fixture(params=["local", "redis"])
def budgets(request, monkeypatch):
    if request.param == "local":
        return LocalBudgets()
    monkeypatch.setattr(redis_budgets, "_SETTLING_SECONDS", 0)
    return RedisBudgets(request.getfixturevalue("url"))


@pytest.fixture
def clock(budgets, monkeypatch):
    """Simulated time, here and in Redis, in which every wait ends a little late."""
    clock, late = SimpleNamespace(now=1000.0), random.Random(0)

    def wait(seconds):
        clock.now += seconds + late.uniform(0.0001, 0.005)

    monkeypatch.setattr(budgets._changed, "wait", wait)
    monkeypatch.setattr(Pipeline, "time", lambda _: (clock.now, 0))
    for module in ("budgets", "redis_budgets"):
        simulated = SimpleNamespace(monotonic=lambda: clock.now, sleep=time.sleep)
        monkeypatch.setattr(f"aspectkg_crawler.web.{module}.time", simulated)
    return clock


def arrivals(budgets, clock, limits, delays):
    seen = []
    for delay in delays:
        with budgets.hold([limits], RUNNING):
            clock.now += delay
            seen.append(clock.now)
    return seen


@pytest.mark.parametrize("per_minute", [20, 200, 2000])
def test_a_busy_client_comes_close_to_the_rate_and_never_passes_it(budgets, clock, per_minute):
    if per_minute > 200 and isinstance(budgets, RedisBudgets):
        per_minute = 400  # Each call is several round trips.
    jitter = random.Random(1)
    delays = [jitter.uniform(0, 50 / per_minute) for _ in range(5 * per_minute)]
    seen = arrivals(budgets, clock, Limits("api", per_minute), delays)
    assert min(b - a for a, b in zip(seen, seen[per_minute:], strict=False)) >= 60
    assert (len(seen) - 1) / (seen[-1] - seen[0]) * 60 >= 0.95 * per_minute


def test_a_call_that_arrives_very_late_does_not_overfill_a_minute(budgets, clock):
    seen = arrivals(budgets, clock, Limits("api", 20), [10] + [0] * 40)
    assert min(b - a for a, b in zip(seen, seen[20:], strict=False)) >= 60


def test_a_pause_holds_back_its_own_budget(budgets, clock):
    budgets.pause("api", 30)
    budgets.pause("api", 1)
    with budgets.hold([Limits("media")], RUNNING):
        assert clock.now == 1000
    with budgets.hold([Limits("action"), Limits("api")], RUNNING):
        assert 1030 <= clock.now < 1031


def test_bandwidth_is_used_but_not_passed(budgets, clock):
    media = Limits("media", bits_per_second=8e6)
    for _ in range(100):
        with budgets.hold([media], RUNNING):
            clock.now += 0.05
            clock.now += budgets.charge(media, 100_000)
    assert 10 <= clock.now - 1000 <= 10 / 0.95


def test_threads_share_budgets_taken_in_any_order(budgets):
    running, most = [], []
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


ONE = Limits("one")
CALLER = """
import sys, threading, time
from aspectkg_crawler.web import Limits, redis_budgets
redis_budgets._SETTLING_SECONDS, redis_budgets._LEASE_SECONDS = 0, 2
budgets = redis_budgets.RedisBudgets(sys.argv[1])
print(flush=True)
sys.stdin.readline()
for _ in range(10):
    with budgets.hold([Limits("one", {per_minute})], threading.Event()):
        start = time.time()
        {work}
        print(start, time.time(), flush=True)
"""


def callers(url, number, work, per_minute=None):
    command = [sys.executable, "-c", CALLER.format(work=work, per_minute=per_minute), url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, **pipes) for _ in range(number)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    return processes


def is_held_back(budgets, limits, seconds):
    stop = threading.Event()
    threading.Timer(seconds, stop.set).start()
    try:
        with budgets.hold([limits], stop):
            return False
    except FetchError:
        return True


@pytest.mark.parametrize(("per_minute", "work"), [(None, 0.05), (1200, 0.001)])
def test_two_processes_take_turns_within_one_budget(url, per_minute, work):
    calls = sorted(
        (*map(float, line.split()), process.pid)
        for process in callers(url, 2, f"time.sleep({work})", per_minute)
        for line in process.communicate()[0].splitlines()
    )
    assert len(calls) == 20
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(calls))
    assert calls[-1][0] - calls[0][0] >= 18 * 0.05
    assert len({pid for *_, pid in calls[:10]}) == 2


def test_a_slot_lasts_as_long_as_its_holder_lives(url):
    (holder,) = callers(url, 1, "print(flush=True); time.sleep(60)")
    with holder:
        holder.stdout.readline()
        held = is_held_back(RedisBudgets(url), ONE, 3)
        holder.kill()
    with RedisBudgets(url).hold([ONE], RUNNING):
        assert held


def test_lost_data_lets_nothing_more_through(url):
    first, second, slow = RedisBudgets(url), RedisBudgets(url), Limits("slow", per_minute=1)
    first.pause("paused", 30)
    with first.hold([ONE], RUNNING), ThreadPoolExecutor() as pool, Redis.from_url(url) as client:
        client.flushall()
        wanted = [ONE, Limits("paused"), slow, Limits("free")]
        held = pool.map(lambda limits: is_held_back(second, limits, 3), wanted)
        assert list(held) == [True, True, True, False]


def test_callers_wait_for_a_redis_that_is_down(tmp_path):
    need(servers.Redis.PROGRAM)
    media = Limits("media", concurrency=2, bits_per_second=8e6)
    with servers.Redis(tmp_path) as server:
        settings = Settings(redis_url=server.url)
        budgets = CrawlerService(None, settings, None)._budgets
        with budgets.hold([media], RUNNING):
            server.kill()
            assert budgets.charge(media, 1_000_000) >= 2
            budgets.pause("paused", 30)
        assert is_held_back(budgets, ONE, 0.3)
        with pytest.raises(OutageError, match="Redis"):
            is_held_back(RedisBudgets(server.url, patience=0.1), ONE, 3)
        server.start()
        with budgets.hold([ONE], RUNNING):
            assert is_held_back(RedisBudgets(server.url), Limits("paused"), 0.3)
