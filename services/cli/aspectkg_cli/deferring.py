"""Services that are imported and made when they are first called. Most commands need few."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from aspectkg.errors import needs_extra

T = TypeVar("T")


class _Deferred:
    def __init__(self, make: Callable[[], object]) -> None:
        self._make = make
        self._making = threading.Lock()
        self._made: object = None

    def __getattr__(self, name: str) -> Any:
        if self._made is None:
            with self._making, needs_extra():
                self._made = self._made or self._make()
        return getattr(self._made, name)


def on_first_use(make: Callable[[], T]) -> T:
    """Stands in for what `make` returns."""
    return cast(T, _Deferred(make))
