import time
from collections.abc import Callable


def best_seconds(repeats: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment doesn't fall on one of them alone."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best
