"""Whether a process can do its work, looked at every few seconds."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import Gauge

from aspectkg import context
from aspectkg.errors import AspectKGError

logger = logging.getLogger(__name__)

_SECONDS = 2
READY = Gauge("aspectkg_ready", "1 while the process can do its work.")


class Readiness:
    def __init__(self) -> None:
        self._ready: bool | None = None

    def is_ready(self) -> bool:
        return bool(self._ready)

    def note(self, trouble: str | None) -> None:
        if self._ready != (trouble is None):
            logger.log(logging.WARNING if trouble else logging.INFO, "%s", trouble or "Ready")
        self._ready = trouble is None
        READY.set(self._ready)

    @contextmanager
    def following(
        self, check: Callable[[], object], tell: Callable[[bool], None]
    ) -> Iterator[None]:
        over = threading.Event()

        def look() -> None:
            try:
                with context.handling(timeout=5 * _SECONDS):
                    check()
                self.note(None)
            except AspectKGError as error:
                self.note(f"Not ready: {error}")
            tell(self.is_ready())

        def keep_looking() -> None:
            while not over.wait(_SECONDS):
                look()

        look()
        threading.Thread(target=keep_looking, name="aspectkg-ready", daemon=True).start()
        try:
            yield
        finally:
            over.set()
            self._ready = False
