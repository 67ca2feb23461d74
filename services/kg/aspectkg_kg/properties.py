"""Single values by name."""

from sqlalchemy import Connection, select

from aspectkg_kg.schema import properties


def get(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(
        select(properties.c.value).where(properties.c.name == name)
    )
    return value


def put(connection: Connection, name: str, value: str) -> None:
    connection.execute(properties.delete().where(properties.c.name == name))
    connection.execute(properties.insert(), {"name": name, "value": value})
