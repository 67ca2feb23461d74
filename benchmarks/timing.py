import time
from collections.abc import Callable


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def best_seconds(repeats: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment doesn't fall on one of them alone."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            best[index] = min(best[index], seconds(job))
    return best
