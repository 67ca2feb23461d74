"""Keeps the results of scans over the whole graph."""

from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import TypeVar

from sqlalchemy import Connection, select

from aspectkg.names import digest
from aspectkg_kg.schema import entities

T = TypeVar("T")

_VERSIONS = select(entities.c.version).order_by(entities.c.id)


def until_an_entity_changes(scan: Callable[[Connection], T]) -> Callable[[Connection], T]:
    """Versions are random, so they also tell one graph from another."""
    latest: tuple[str, T] | None = None

    @wraps(scan)
    def recall(connection: Connection) -> T:
        nonlocal latest
        state, known = digest(*connection.scalars(_VERSIONS).all()), latest
        if known is None or known[0] != state:
            latest = known = state, scan(connection)
        return deepcopy(known[1])

    return recall
