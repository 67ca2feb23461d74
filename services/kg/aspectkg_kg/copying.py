"""Copies a graph's rows from one database to another, of either kind."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, Table, func, select, true

from aspectkg.errors import InvalidInputError
from aspectkg.jobs import ACTIVE
from aspectkg_kg import schema
from aspectkg_kg.database import Database
from aspectkg_kg.images import IN_USE, recount_objects

_ROWS = 500
_IS_ACTIVE = schema.jobs.c.status.in_(ACTIVE)
# Unfinished work means nothing to other stores, whose files and tags are made to fit the rows.
_LEFT_OUT = (schema.tasks, schema.chores)
# A cluster with no graph may still have rows here. A copy replaces them.
_BOOKKEEPING = (
    *_LEFT_OUT,
    schema.jobs,
    schema.job_items,
    schema.spaces,
    schema.properties,
    schema.categories,
)


def require_empty(database: Database) -> None:
    with database.read() as connection:
        _require_empty(connection)


def _require_empty(connection: Connection) -> None:
    counting = select(func.count())
    queries = {
        table.name: counting.select_from(table)
        for table in schema.metadata.tables.values()
        if table not in _BOOKKEEPING
    }
    queries["active jobs"] = counting.where(_IS_ACTIVE)
    found = [f"{name}: {n:,}" for name, query in queries.items() if (n := connection.scalar(query))]
    if found:
        raise InvalidInputError(f"The target's database is not empty ({', '.join(found)}).")


def copy_rows(source: Database, target: Database) -> None:
    """One snapshot of the source, into an empty target in one transaction."""
    with source.read() as reading, target.write() as writing:
        _require_empty(writing)
        for table in _BOOKKEEPING:
            writing.execute(table.delete())
        for table in schema.metadata.sorted_tables:
            if table in _LEFT_OUT:
                continue
            query = select(table).where(_copied(table))
            with reading.execute(query.execution_options(yield_per=_ROWS)) as result:
                for rows in result.partitions():
                    writing.execute(table.insert(), [row._asdict() for row in rows])
            _continue_sequence(writing, table)
        recount_objects(writing)
        writing.execute(schema.jobs.update().where(_IS_ACTIVE), {"status": "interrupted"})


def _copied(table: Table) -> ColumnElement[bool]:
    if table in (schema.examinations, schema.instances, schema.tallies):
        return table.c.image_id.in_(select(schema.images.c.id).where(IN_USE))
    return IN_USE if table is schema.images else true()


def drop_unfinished_work(database: Database) -> None:
    with database.write() as connection:
        for table in _LEFT_OUT:
            connection.execute(table.delete())


def _continue_sequence(connection: Connection, table: Table) -> None:
    """Unlike SQLite, PostgreSQL would hand out the copied ids again."""
    column = table.autoincrement_column
    if column is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.max(column))))


def image_ids(database: Database) -> Iterator[str]:
    """A page at a time, so that images may be deleted on the way."""
    column, last = schema.images.c.id, ""
    while True:
        with database.read() as connection:
            query = select(column).where(column > last).order_by(column).limit(_ROWS)
            page = connection.scalars(query).all()
        if not page:
            return
        yield from page
        last = page[-1]
