"""What makes PostgreSQL behave as SQLite does. Format 2 holds its collation and indexes."""

import re
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown, TextLoader
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from aspectkg.errors import InvalidInputError

# libpq's parameters, which the URL's own override. A silent server is given up in 20 seconds.
_CONNECTION = {
    "application_name": "aspectkg",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
_WRITERS_LOCK = int.from_bytes(b"AspectKG")
_BEGIN_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# A snapshot would be taken before the wait for the lock, and miss what its holder wrote.
# The idle limit takes the lock from a writer that has frozen or lost its machine.
_BEGIN_WRITE = f"""
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '120s';
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT pg_advisory_xact_lock({_WRITERS_LOCK})
"""
# Connection, failover to read-only, idle limit, deadlock, too many clients, lock limit, shutdown.
_OUTAGE_STATES = ("08", "25006", "25P03", "40", "53300", "55P03", "57")
# libpq gives no SQLSTATE for a refused login.
_REFUSED = re.compile("authentication failed|no password supplied|pg_hba|does not exist")


class _EscapingDumper(StrDumperUnknown):
    """PostgreSQL's text can't hold NUL. This escape loses nothing, and keeps the order."""

    def dump(self, obj: str) -> Buffer | None:
        return obj.replace("\1", "\1\2").replace("\0", "\1\1").encode()


class _UnescapingLoader(TextLoader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\1\1", "\0").replace("\1\2", "\1")


def _configure(connection: psycopg.Connection[Any], _: object) -> None:
    connection.adapters.register_dumper(str, _EscapingDumper)
    connection.adapters.register_loader("text", _UnescapingLoader)
    connection.adapters.register_loader("varchar", _UnescapingLoader)


def _begin(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql(_BEGIN_WRITE if writes else _BEGIN_READ)


def _parse(url: str) -> URL:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    # After an unescaped @, the rest of a password would be shown as the host or the database.
    if not parsed or parsed.drivername not in ("postgres", "postgresql") or url.count("@") > 1:
        raise InvalidInputError(
            "ASPECTKG_DATABASE_URL must be like postgresql://user:password@host:5432/database, "
            "with any other @ written as %40."
        )
    return parsed.set(drivername="postgresql+psycopg", query={**_CONNECTION, **parsed.query})


def engine(url: str, **options: Any) -> Engine:
    made = create_engine(_parse(url), pool_pre_ping=True, pool_size=8, max_overflow=8, **options)
    event.listen(made, "connect", _configure)
    event.listen(made, "begin", _begin)
    return made


def is_outage(error: DBAPIError) -> bool:
    cause = error.orig
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        return cause.sqlstate.startswith(_OUTAGE_STATES)
    lost = error.connection_invalidated or isinstance(cause, psycopg.OperationalError)
    return lost and not _REFUSED.search(str(cause))
