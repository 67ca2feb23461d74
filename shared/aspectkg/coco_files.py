"""The pictures that must travel with a COCO annotation file."""

import os
from contextlib import suppress
from pathlib import Path

import orjson

from aspectkg.pictures import is_picture


def with_pictures(sources: list[str]) -> list[str]:
    """Unless a folder is named: `images/` beside each file, or else its own pictures beside it."""
    if any(map(os.path.isdir, sources)):
        return sources
    found: list[Path] = []
    for file in map(Path, sources):
        if (folder := file.parent / "images").is_dir():
            found.append(folder)
            continue
        # The job that reads the file says what is wrong with it.
        with suppress(OSError, ValueError, KeyError, TypeError):
            listed = orjson.loads(file.read_text("utf-8-sig"))["images"]
            names = (file.parent / Path(image["file_name"]).name for image in listed)
            found += [path for path in names if is_picture(path) and path.is_file()]
    return [*sources, *map(str, found)]
