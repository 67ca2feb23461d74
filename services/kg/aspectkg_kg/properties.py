"""Single values by name."""

import secrets

from sqlalchemy import Connection, bindparam, select

from aspectkg_kg.schema import properties

NAMES_VERSION = "names version"
_VALUE = select(properties.c.value).where(properties.c.name == bindparam("name"))


def get(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(_VALUE, {"name": name})
    return value


def put(connection: Connection, name: str, value: str) -> None:
    connection.execute(properties.delete().where(properties.c.name == name))
    connection.execute(properties.insert(), {"name": name, "value": value})


def note_names_changed(connection: Connection) -> None:
    put(connection, NAMES_VERSION, secrets.token_hex(8))
