"""Sorting what a user names into files and entities on the web, and packing files to send."""

import io
import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from socket import gethostname

from aspectkg.errors import TooLargeError
from aspectkg.names import digest

Source = str | os.PathLike[str]

_FILE_NAME = re.compile(
    r"^(\.{0,2}[/\\]|~)|[/\\]$|\.(html?|zim|(nd)?jsonl?|[ct]sv|txt|t?gz|bz2|xz|tar|zip|xml|xlsx?)$",
    re.IGNORECASE,
)


def listed(sources: Source | Iterable[Source]) -> list[Source]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def absolute(sources: Source | Iterable[Source]) -> list[str]:
    """The graph's owner may run in another working directory."""
    return [
        str(Path(s).absolute()) if s and os.path.lexists(s) else str(s) for s in listed(sources)
    ]


def is_on_the_web(source: Source) -> bool:
    """A mistyped path must not be sent to Wikipedia as a title, but `HIV/AIDS` is one."""
    if not isinstance(source, str) or not source.strip() or os.path.lexists(source):
        return False
    if source.startswith(("http://", "https://")):
        return True
    folder = source.rpartition("/")[0]
    return not _FILE_NAME.search(source) and not os.path.lexists(folder)


def pack(paths: Sequence[Path], limit: int) -> tuple[bytes, list[str]]:
    """A zip of files and folders, each saved page with its pictures, and their names within it."""
    packed, names = io.BytesIO(), []
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in dict.fromkeys(paths):
            # The server knows records by this name, as a local graph knows them by their path.
            origin = digest(gethostname(), str(path))
            names.append(f"{origin}/{path.name}")
            beside = path.with_name(f"{path.stem}_files")
            for file in (path, *path.rglob("*"), *beside.rglob("*")):
                inside = file.relative_to(path.parent)
                private = file.is_symlink() or any(part[0] == "." for part in inside.parts)
                if not file.is_file() or private:
                    continue
                if packed.tell() + file.stat().st_size > limit:
                    raise TooLargeError(
                        f"An upload has at most {limit:,} bytes. Send less at a time, or build "
                        "on the server's machine."
                    )
                archive.write(file, f"{origin}/{inside.as_posix()}")
    return packed.getvalue(), names
