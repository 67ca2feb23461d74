"""Sorting what a user names into files and entities on the web."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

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
