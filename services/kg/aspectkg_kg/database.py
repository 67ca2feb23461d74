"""Connections, transactions and the format version."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import orjson
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Integer,
    Row,
    Table,
    create_engine,
    event,
    inspect,
    text,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from aspectkg.batching import batches
from aspectkg.errors import IncompatibleGraphError, OutageError, UnavailableError
from aspectkg_kg.schema import FORMAT_VERSION

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]

_ENGINE_OPTIONS: dict[str, Any] = {
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
}


def in_lists(ids: Iterable[T]) -> Iterator[list[T]]:
    """Splits ids to stay under the databases' limits on bound values."""
    return batches(ids, 5000)


def insert_all(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


class Position(FunctionElement[int]):
    """Where the second text is within the first, from 1. SQLite's LIKE would stop at a NUL."""

    inherit_cache = True
    type = Integer()


@compiles(Position)
def _compile_position(element: Position, compiler: SQLCompiler, **options: Any) -> str:
    name = "instr" if compiler.dialect.name == "sqlite" else "strpos"
    return f"{name}({compiler.process(element.clauses, **options)})"


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # The driver would begin no transaction for reads, and a reader must see one snapshot.
    connection.isolation_level = None
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON;")


def _begin_sqlite(connection: Connection) -> None:
    # A writer takes the lock first: upgrading a read lock fails without waiting.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


class Database:
    """A reader sees one snapshot, and writers take turns."""

    def __init__(
        self, engine: Engine, is_outage: Callable[[DBAPIError], bool] = lambda _: False
    ) -> None:
        self._is_outage = is_outage
        self._reader = engine
        self._writer = engine.execution_options(writes=True)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @classmethod
    def sqlite(cls, file: Path) -> "Database":
        # A log can't be made in a read-only folder. If one is there, another user is writing.
        if os.access(file.parent, os.W_OK) or Path(f"{file}-wal").exists():
            return cls._sqlite(file)
        with suppress(UnavailableError):
            return cls._sqlite(file, read_only=True)
        # It is in an older format, and only a copy can be migrated.
        scratch = TemporaryDirectory()
        copy = shutil.copyfile(file, Path(scratch.name, file.name))
        cls._sqlite(copy).close()
        database = cls._sqlite(copy, read_only=True)
        weakref.finalize(database, scratch.cleanup)
        return database

    @classmethod
    def _sqlite(cls, file: Path, read_only: bool = False) -> "Database":
        url = URL.create("sqlite", database=str(file))
        if read_only:
            url = url.set(database=file.as_uri(), query={"uri": "true", "immutable": "1"})
        engine = create_engine(
            url, connect_args={"timeout": 120}, max_overflow=-1, **_ENGINE_OPTIONS
        )
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        return cls(engine)

    @classmethod
    def postgres(cls, url: str) -> "Database":
        from aspectkg_kg import postgres

        return cls(postgres.engine(url, **_ENGINE_OPTIONS), postgres.is_outage)

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._reader)

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._writer)

    def close(self) -> None:
        self._reader.dispose()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            kind = OutageError if self._is_outage(error) else UnavailableError
            cause = str(error.orig).partition("\n")[0]
            raise kind(f"The graph's database ({engine.url.database}) failed: {cause}") from error
        except PoolTimeoutError as error:
            raise OutageError("Every connection to the graph's database is busy.") from error

    def _migrate(self) -> None:
        with self.read() as connection:
            tables = inspect(connection).get_table_names()
            if tables and "alembic_version" not in tables:
                raise IncompatibleGraphError(f"{self._reader.url.database} is not AspectKG's.")
            query = text("SELECT version_num FROM alembic_version")
            version = str(connection.scalar(query)) if tables else "0"
        if not version.isdecimal() or int(version) > FORMAT_VERSION:
            raise IncompatibleGraphError(
                f"This graph has format {version}, and this AspectKG reads up to format "
                f"{FORMAT_VERSION}. Upgrade AspectKG to open it."
            )
        if int(version) < FORMAT_VERSION:
            from alembic import command
            from alembic.config import Config

            config = Config()
            config.set_main_option("script_location", "aspectkg_kg:migrations")
            with self.write() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
