"""The file of API keys: a line for each, with its name, its scope and its SHA-256."""

import logging
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from filelock import FileLock

from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.logs import KEY_PREFIX
from aspectkg.names import hashed

logger = logging.getLogger(__name__)

Scope = Literal["read", "write"]

_NAME = r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}"
_LINE = re.compile(rf"({_NAME})\s+(read|write)\s+([0-9a-f]{{64}})", re.IGNORECASE)


class Key(NamedTuple):
    name: str
    scope: str
    sha256: str


def _parse(line: str) -> Key | None:
    match = _LINE.fullmatch(line.partition("#")[0].strip())
    return Key(match[1], match[2].lower(), match[3].lower()) if match else None


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InvalidInputError(f"Can't read the key file {file}: {error.strerror}.") from None


def read_keys(file: Path) -> list[Key]:
    keys = []
    for number, line in enumerate(_lines(file), 1):
        if key := _parse(line):
            keys.append(key)
        elif line.partition("#")[0].strip():
            logger.warning("Line %d of %s is not `NAME read|write SHA256`.", number, file)
    return keys


@contextmanager
def _editing(file: Path) -> Iterator[list[str]]:
    """A server sees the old file or the new one, and two edits at once lose nothing."""
    file = file.resolve()
    with FileLock(file.with_name(f".{file.name}.lock")):
        lines = _lines(file) if file.exists() else []
        yield lines
        with TemporaryDirectory(dir=file.parent, prefix=".") as staging:
            draft = Path(staging, file.name)
            draft.write_text("".join(f"{line}\n" for line in lines), "utf-8")
            if file.exists():
                draft.chmod(file.stat().st_mode)
            draft.replace(file)


def _is_named(line: str, name: str) -> bool:
    key = _parse(line)
    return key is not None and key.name == name


def add_key(file: Path, name: str, scope: Scope) -> str:
    """Returns the new key, which is stored nowhere."""
    key = KEY_PREFIX + secrets.token_urlsafe(32)
    if not re.fullmatch(_NAME, name):
        raise InvalidInputError(
            "A key's name starts with a letter or digit, and has up to 64 of those and . _ @ -"
        )
    if scope not in ("read", "write"):
        raise InvalidInputError("A key's scope is read or write.")
    with _editing(file) as lines:
        if any(_is_named(line, name) for line in lines):
            raise InvalidInputError(f"There is already a key named {name!r}.")
        lines.append(f"{name} {scope} {hashed(key)}")
    return key


def revoke_key(file: Path, name: str) -> None:
    with _editing(file) as lines:
        if not any(_is_named(line, name) for line in lines):
            raise NotFoundError(f"No key in {file} is named {name!r}.")
        lines[:] = [line for line in lines if not _is_named(line, name)]


class KeyFile:
    """The keys that the file holds now: none, if it is gone or can't be read."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._reading = threading.Lock()
        self._seen = self._version()
        self._keys = self._read()

    def current(self) -> dict[str, Key]:
        """By their hashes."""
        with self._reading:
            if (version := self._version()) != self._seen:
                try:
                    self._keys = self._read()
                except InvalidInputError as error:
                    if self._keys:
                        logger.error("No key is accepted. %s", error)
                    # The cause may pass with no change to the file, so the next call tries again.
                    self._keys, self._seen = {}, None
                else:
                    self._seen = version
                    logger.info("The key file changed.", extra={"keys": len(self._keys)})
            return self._keys

    def _read(self) -> dict[str, Key]:
        return {key.sha256: key for key in read_keys(self._file)}

    def _version(self) -> tuple[int, ...] | None:
        try:
            # This follows links, which is how Kubernetes swaps a mounted Secret.
            status = self._file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
