"""Where a job's time goes, and what becomes of its tasks."""

from contextlib import AbstractContextManager
from typing import Literal

from prometheus_client import Counter, Gauge, Histogram

from aspectkg.metrics import SECONDS

Stage = Literal["read", "embed", "upsert", "commit", "rate", "classify", "retag", "sweep"]

_STAGES = Histogram("aspectkg_stage_seconds", "Time for one batch.", ["stage"], buckets=SECONDS)
ITEMS = Counter("aspectkg_pipeline_items", "Articles, images and problems handled.", ["kind"])
TASKS = Counter("aspectkg_tasks", "Attempts at tasks, by how they ended.", ["kind", "outcome"])
QUEUE_DEPTH = Gauge("aspectkg_queue_tasks", "Unfinished tasks.", ["queue", "state"])
QUEUE_AGE = Gauge("aspectkg_queue_oldest_seconds", "Age of the oldest waiting task.", ["queue"])


def stage(name: Stage) -> AbstractContextManager[object]:
    return _STAGES.labels(name).time()
