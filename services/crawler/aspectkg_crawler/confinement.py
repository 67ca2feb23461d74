"""Which files a page or record may make the build read. Every local picture is read here."""

import os
import re
import stat
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote_to_bytes

from aspectkg import layout
from aspectkg.pictures import is_picture
from aspectkg.settings import check_size
from aspectkg_crawler.problems import LeftOutError, from_os_error

MAX_PATH_CHARS = 4096

_WEB = re.compile(r"(?:https?:|ftp:)?//([^/?#]*)([^?#]*)", re.IGNORECASE)
_FILE_URL = re.compile(r"file:(?://(?:localhost)?(?=/))?", re.IGNORECASE)
_OTHER_MACHINE = re.compile(r"[a-z]:/|//", re.IGNORECASE)


def _unquote(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))


def _outside() -> LeftOutError:
    return LeftOutError("outside", "It is outside the source. Give a folder that holds both.")


def remote() -> LeftOutError:
    return LeftOutError("remote", "It is on the web, and the source has no copy.")


def is_web(location: str) -> bool:
    return bool(_WEB.match(location))


def resolve_within(path: Path, roots: list[Path]) -> Path:
    """The real path, if it lies in one of the (real) roots and in nothing hidden there."""

    def confined(real: Path) -> Path:
        for root in (root.parts for root in roots):
            above, below = real.parts[: len(root)], real.parts[len(root) :]
            if above == root and not any(part.startswith(".") for part in below):
                return real
        raise _outside()

    if "\0" in str(path) or len(str(path)) > MAX_PATH_CHARS:
        raise LeftOutError("missing", "No file can have this name.")
    try:
        try:
            return confined(Path(os.path.realpath(path, strict=True)))
        except OSError:
            # The answer must not tell which files exist outside.
            confined(Path(os.path.realpath(path)))
            raise
    except OSError as error:
        raise from_os_error(error) from None
    except RecursionError:
        raise LeftOutError("broken", "It leads through too many symbolic links.") from None


def read_file(path: Path, limit: int, setting: str) -> bytes:
    try:
        status = path.stat()
        # Opening a pipe would wait for ever, and a device has no end.
        if not stat.S_ISREG(status.st_mode):
            raise LeftOutError("unsupported", "It is not a regular file.")
        check_size(status.st_size, limit, setting)
        with path.open("rb") as file:
            return file.read(status.st_size)
    except OSError as error:
        raise from_os_error(error) from None


@dataclass
class Reach:
    """What one page, dump or records file can see of the disk."""

    folder: Path
    """Where its relative paths start."""
    roots: list[Path]
    host: Path | None = None
    """Its `HOST` folder, if it is a page of a mirror."""
    named: set[Path] = field(default_factory=set)
    """The folders in which it has looked for pictures."""

    @classmethod
    def of_page(cls, page: Path, given_folder: Path | None) -> "Reach":
        host = layout.mirrored_host(page)
        roots = [given_folder] if given_folder else layout.companions(page) or [page.parent]
        return cls(page.parent, roots + (layout.mirror_media(host) if host else []), host)

    def read_src(self, src: str, limit: int) -> bytes:
        """Reads what an HTML `src` names."""
        if is_web(src):
            return self._read_mirrored(src, limit)
        path = re.split("[?#]", _FILE_URL.sub("", src, 1) if _FILE_URL.match(src) else src)[0]
        if self.host and src.startswith("/"):
            with suppress(LeftOutError):
                return self._read_first([f"{self.host}{_unquote(path)}"], limit)
        # Some tools leave the percent signs in the file's name.
        return self._read_first([_unquote(path), path], limit)

    def read_path(self, path: str, limit: int) -> bytes:
        """Reads what a person typed, where `%`, `?` and `#` are just characters."""
        if is_web(path) or _FILE_URL.match(path):
            return self.read_src(path, limit)
        # Files that came from macOS have their accents decomposed.
        return self._read_first([path, unicodedata.normalize("NFD", path)], limit)

    def _read_mirrored(self, url: str, limit: int) -> bytes:
        match = _WEB.match(url)
        assert match
        copy = (self.host.parent if self.host else self.folder) / match[1].lower()
        if not match[1].strip(".") or not layout.is_folder(copy):
            raise remote()
        try:
            return self._read_first([f"{copy}{_unquote(match[2])}", f"{copy}{match[2]}"], limit)
        except LeftOutError:
            raise remote() from None

    def _read_first(self, spellings: list[str], limit: int) -> bytes:
        *others, last = dict.fromkeys(spellings)
        for spelling in others:
            try:
                return self._read(spelling, limit)
            except LeftOutError as error:
                if error.reason != "missing":
                    raise
        return self._read(last, limit)

    def _read(self, spelling: str, limit: int) -> bytes:
        spelling = spelling.replace("\\", "/")
        if os.name != "nt" and _OTHER_MACHINE.match(spelling):
            raise _outside()
        path = self.folder / spelling
        self.named.add(Path(os.path.normpath(path.parent)))
        real = resolve_within(path, self.roots)
        # Browsers and mirrors cut long names short, and the suffix with them.
        if not (
            is_picture(real) or self._is_in_companion(real) or layout.UPLOAD_HOST in real.parts
        ):
            raise LeftOutError("unsupported", "Its name does not end like a picture's.")
        return read_file(real, limit, "max_image_bytes")

    def _is_in_companion(self, file: Path) -> bool:
        return file.parent != self.folder and layout.is_companion(file.parent)
