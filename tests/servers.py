"""Real servers for the whole test run. A test that kills one starts its own."""

import os

import psycopg
import pytest

from aspectkg.errors import UnavailableError
from demo.servers import Postgres, Redis, Seaweed, program


def missing(message):
    required = os.environ.get("ASPECTKG_TEST_REQUIRE_PROGRAMS") == "1"
    (pytest.fail if required else pytest.skip)(message)


def need(name):
    """The path of a program, without which the test is skipped or, in CI, fails."""
    try:
        return program(name)
    except UnavailableError as error:
        missing(str(error))


def _running(kind, tmp_path_factory):
    need(kind.PROGRAM)
    with kind(tmp_path_factory.mktemp(kind.PROGRAM)) as server:
        yield server


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    yield from _running(Redis, tmp_path_factory)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    for server in _running(Postgres, tmp_path_factory):
        # Flushing each test's new database would take seconds, and guards only against power cuts.
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    yield from _running(Seaweed, tmp_path_factory)
