"""Snapshots, migrations and failures on PostgreSQL."""

import subprocess
import sys
import traceback
from contextlib import closing

import pytest
from sqlalchemy import inspect, text

from aspectkg.errors import InvalidInputError, OutageError, UnavailableError
from aspectkg_kg import properties, schema
from aspectkg_kg.database import Database
from aspectkg_kg.service import SqlMetadata
from demo.servers import Postgres
from tests.servers import need


@pytest.fixture
def database(postgres):
    url = postgres.new_database().replace("postgresql:", "postgres:")
    with closing(Database.postgres(url)) as opened:
        yield opened


def test_a_reader_sees_one_snapshot(database):
    metadata = SqlMetadata(database)
    with database.read() as connection:
        metadata.set_model("link", "new")
        assert properties.get(connection, "model link") == "new"
        metadata.set_model("link", "newer")
        assert properties.get(connection, "model link") == "new"


def test_migrations_give_every_column_and_all_text_sorts_by_bytes(database):
    by_language = text(
        "SELECT table_name, column_name FROM information_schema.columns WHERE data_type = 'text' "
        "AND table_schema = 'public' AND collation_name IS DISTINCT FROM 'C'"
    )
    with database.read() as connection:
        assert connection.execute(by_language).all() == []
        for table in schema.metadata.sorted_tables:
            columns = inspect(connection).get_columns(table.name)
            assert {column["name"] for column in columns} == set(table.columns.keys())


def test_replicas_may_migrate_at_once(postgres):
    # Each waits with its imports done, so that they all find the database empty.
    replica = (
        "import alembic.command, aspectkg_kg.postgres; from aspectkg_kg.database import Database;"
        "print(flush=True); Database.postgres(input()).close()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    replicas = [subprocess.Popen([sys.executable, "-c", replica], **pipes) for _ in range(2)]
    url = postgres.new_database()
    for process in replicas:
        process.stdout.readline()
    for process in replicas:
        print(url, file=process.stdin)
    for process in replicas:
        process.communicate()
    assert [process.returncode for process in replicas] == [0, 0]


def test_a_crash_is_an_outage_that_loses_only_the_open_transaction(tmp_path):
    need("postgres")
    with Postgres(tmp_path) as server, closing(Database.postgres(server.url)) as database:
        metadata = SqlMetadata(database)
        metadata.set_model("link", "kept")
        with pytest.raises(OutageError), database.write() as connection:
            properties.put(connection, "model link", "lost")
            server.kill()
        for call in (metadata.stats, lambda: Database.postgres(server.url)):
            with pytest.raises(OutageError):
                call()
        server.start()
        assert metadata.model("link") == "kept"
        server.stop()
        with Postgres(tmp_path):
            assert metadata.model("link") == "kept"


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("SET LOCAL statement_timeout = 1; SELECT pg_sleep(5)", OutageError),
        ("SELECT 1 / 0", UnavailableError),
    ],
)
def test_a_timeout_is_an_outage_and_a_wrong_statement_is_not(database, statement, kind):
    with pytest.raises(UnavailableError) as raised, database.write() as connection:
        connection.exec_driver_sql(statement)
    assert raised.type is kind


@pytest.mark.parametrize(
    ("url", "kind", "cause"),
    [
        ("postgresql://aspectkg:hunter2@{place}/postgres", UnavailableError, "password"),
        ("postgresql://aspectkg:{password}@{place}/mistyped", UnavailableError, "does not exist"),
        ("postgresql://aspectkg:a@hunter2@{place}/postgres", InvalidInputError, "%40"),
        ("postgresql://aspectkg:hunter2/postgres", InvalidInputError, "must be like"),
        ("mysql://aspectkg:hunter2@{place}/postgres", InvalidInputError, "must be like"),
    ],
)
def test_a_wrong_url_is_no_outage_and_shows_no_password(postgres, url, kind, cause):
    url = url.format(place=f"127.0.0.1:{postgres.port}", password=postgres.password)
    with pytest.raises(kind, match=cause) as raised:
        Database.postgres(url)
    shown = "".join(traceback.format_exception(raised.value))
    assert raised.type is kind
    assert "hunter2" not in shown and postgres.password not in shown
