"""An embedded graph has one owner. Others wait for it or, if it is a server, forward to it."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from aspectkg.errors import UnavailableError

logger = logging.getLogger(__name__)


class Owner(BaseModel):
    pid: int
    command: str
    url: str = ""
    token: str = ""
    models: dict[str, str] = {}
    certificate: str = ""

    def __str__(self) -> str:
        return f"`{self.command}` (process {self.pid})"


class Ownership:
    def __init__(self, folder: Path) -> None:
        # The system lets go of this lock when its holder dies.
        self._lock = FileLock(folder / "owner.lock", thread_local=False)
        self._record = folder / "owner.json"
        self._claiming = threading.Lock()
        self._held = False

    def server(self) -> Owner | None:
        """The live server that has the graph, if there is one."""
        owner = self._read()
        if not (owner and owner.url):
            return None
        try:
            with self._lock.acquire(blocking=False):
                return None
        except Timeout:
            return owner

    def clear_up_after_death(self, clear_up: Callable[[], None]) -> None:
        """A record with no lock behind it was left by a process that was killed."""
        if not self._held and self._record.exists() and self._claiming.acquire(blocking=False):
            try:
                with suppress(Timeout, OSError), self._lock.acquire(blocking=False):
                    if not self._held:
                        clear_up()
                        self._record.unlink(missing_ok=True)
            finally:
                self._claiming.release()

    def claim(self, timeout: float, on_claimed: Callable[[], None]) -> None:
        with self._claiming:
            if not self._held:
                self._wait(timeout)
                self._held = True
                self.announce()
                on_claimed()

    def announce(
        self,
        url: str = "",
        token: str = "",
        models: dict[str, str] | None = None,
        certificate: str = "",
    ) -> None:
        command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
        owner = Owner(
            pid=os.getpid(),
            command=command,
            url=url,
            token=token,
            models=models or {},
            certificate=certificate,
        )
        # A temporary file is readable by its user alone, as the token must be.
        with NamedTemporaryFile("w", dir=self._record.parent, prefix=".", delete=False) as file:
            file.write(owner.model_dump_json())
        Path(file.name).replace(self._record)

    def release(self) -> None:
        if self._held:
            self._record.unlink(missing_ok=True)
            self._lock.release()
            self._held = False

    def _wait(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        told = False
        while True:
            try:
                self._lock.acquire(timeout=0.25)
            except Timeout:
                owner = self._read()
            except OSError as error:
                raise UnavailableError(
                    f"This needs to write in the graph's folder: {error.strerror}."
                ) from None
            else:
                return
            if owner and owner.pid == os.getpid():
                raise UnavailableError(
                    "This program already has the graph open with other settings. Close that first."
                )
            holder = owner or "another process"
            if owner and owner.url:
                raise UnavailableError(
                    f"{owner} serves this graph at {owner.url}. "
                    "Open the graph again to work through that server."
                )
            if time.monotonic() > deadline:
                raise UnavailableError(f"The graph is still in use by {holder}.")
            if not told:
                logger.warning("Waiting for %s, which has the graph open.", holder)
                told = True

    def _read(self) -> Owner | None:
        try:
            return Owner.model_validate_json(self._record.read_bytes())
        except (OSError, ValidationError):
            return None
