"""Whose turn it is, and what becomes of dropped work."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from aspectkg.articles import Article, Section
from aspectkg.errors import OutageError
from aspectkg.jobs import JobItem, JobRequest
from aspectkg.settings import Settings
from aspectkg_kg.database import Database
from aspectkg_kg.jobs import SqlJobStore
from aspectkg_kg.service import SqlMetadata
from aspectkg_kg.tasks import SqlTaskStore

LONG, RUN_OUT = 600, -1


@pytest.fixture
def database(postgres):
    with closing(Database.postgres(postgres.new_database())) as opened:
        yield opened


@pytest.fixture
def tasks(database):
    return SqlTaskStore(database, Settings(task_attempts=2))


def submit(tasks, *kinds):
    return [tasks.submit(JobRequest(kind=kind)).id for kind in kinds]


def claim_all(tasks):
    return list(iter(lambda: tasks.claim("harvest", LONG), None))


def test_racing_workers_get_each_task_once(tasks):
    submitted = submit(tasks, *["build"] * 12)
    with ThreadPoolExecutor(6) as pool:
        claimed = [task.job_id for own in pool.map(claim_all, [tasks] * 6) for task in own]
    assert sorted(claimed) == sorted(submitted)


def test_builds_run_together_and_a_check_alone_in_its_place(tasks):
    first, second, check, later, index = submit(tasks, "build", "build", "check", "build", "index")
    running = claim_all(tasks)
    assert [task.job_id for task in running] == [first, second, index]
    for task in running[:2]:
        assert claim_all(tasks) == []
        tasks.finish(task.lease, None)
    (checking,) = claim_all(tasks)
    assert checking.job_id == check
    tasks.finish(checking.lease, None)
    (building,) = claim_all(tasks)
    assert building.job_id == later
    tasks.finish(building.lease, None)
    assert [task.kind for task in claim_all(tasks)] == ["tidy"]


def test_a_cancelled_check_holds_no_build_back(tasks, database):
    first, check, second = submit(tasks, "build", "check", "build")
    assert [task.job_id for task in claim_all(tasks)] == [first]
    SqlJobStore(database).set_status(check, "cancelled")
    tasks.finish(tasks.claim("harvest", LONG).lease, None)
    assert [task.job_id for task in claim_all(tasks)] == [second]


def test_a_task_that_kills_its_workers_ends_as_a_failure(tasks, database):
    (job_id,) = submit(tasks, "index")
    dead = tasks.claim("harvest", RUN_OUT)
    assert tasks.claim("harvest", RUN_OUT).attempt == 2
    assert not tasks.renew(dead.lease, LONG)
    tasks.finish(dead.lease, None)
    assert tasks.claim("harvest", LONG) is None
    job = SqlJobStore(database).get(job_id)
    assert (job.status, job.error.message) == (
        "failed",
        "Given up after 2 attempts. Its worker died.",
    )


def test_a_shutdown_costs_no_attempt_and_a_failure_waits(tasks):
    submit(tasks, "index")
    for _ in range(5):
        task = tasks.claim("harvest", LONG)
        assert task.attempt == 1
        tasks.give_back(task.lease, None)
    tasks.give_back(tasks.claim("harvest", LONG).lease, OutageError("Down.").info)
    backlog = tasks.backlog("harvest")
    assert (backlog.waiting, backlog.running) == (1, 0)


def test_a_job_that_gets_further_each_time_reports_as_if_it_ran_once(tasks, database):
    jobs, metadata = SqlJobStore(database), SqlMetadata(database)
    articles = [
        Article(site="w", language="en", title=title, revision=n, sections=[Section(path=[])])
        for title, n in [("A", 1), ("A", 2), ("B", 1), ("A", 1), ("B", 1)]
    ]
    (job_id,) = submit(tasks, "build")
    for reached in (1, 2, 3, 5):
        task = tasks.claim("harvest", RUN_OUT)
        jobs.record(job_id, [JobItem(kind="image", item="x", status="problem")])
        metadata.put_articles(job_id, articles[:reached])
    tasks.finish(task.lease, None)
    statuses = sorted(item.status for item in jobs.items(job_id, 100, 0).items)
    assert statuses == ["added", "added", "older", "problem", "unchanged", "updated"]
    assert (jobs.get(job_id).counts.added, jobs.get(job_id).counts.problem) == (2, 1)
