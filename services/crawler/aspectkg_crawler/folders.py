"""Lists a folder once, in a fixed order, without leaving it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aspectkg import layout
from aspectkg.articles import Harvest
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.pictures import is_picture
from aspectkg_crawler.confinement import resolve_within
from aspectkg_crawler.problems import from_os_error, left_out

MAX_FOLDER_DEPTH = 64
GRAPH_FILE = "graph.db"


@dataclass
class Folder:
    path: Path
    pictures: list[str] = field(default_factory=list)
    """Only their names, since a tree may have millions."""
    files: list[Path] = field(default_factory=list)
    """Everything else that is not a folder."""
    folders: list["Folder"] = field(default_factory=list)

    def walk(self) -> Iterator["Folder"]:
        yield self
        for folder in self.folders:
            yield from folder.walk()


def is_graph(folder: Path) -> bool:
    return os.path.isfile(folder / GRAPH_FILE)  # noqa: PTH113


def _serves_a_page(folder: Path) -> bool:
    """The name alone is not enough here: `my_files` may be where a user keeps their sources."""
    return folder.name == layout.UPLOAD_HOST or layout.has_its_page(folder)


def list_folder(root: Path) -> tuple[Folder, list[Harvest]]:
    """The folder's contents, and a problem for each subfolder that could not be listed."""
    problems: list[Harvest] = []

    def visit(path: Path, depth: int) -> Folder:
        if depth > MAX_FOLDER_DEPTH:
            raise TooLargeError(f"Folders are nested more than {MAX_FOLDER_DEPTH} deep.")
        try:
            names = sorted(child.name for child in path.iterdir())
        except OSError as error:
            raise from_os_error(error) from None
        folder = Folder(path)
        for child in (path / name for name in names):
            if layout.is_passed_over(child.name):
                continue
            if not layout.is_folder(child):
                if is_picture(child):
                    folder.pictures.append(child.name)
                else:
                    folder.files.append(child)
            elif not (_serves_a_page(child) or is_graph(child)):
                try:
                    # A link to a folder within the source is read where it really is.
                    if resolve_within(child, [root]) == child:
                        folder.folders.append(visit(child, depth + 1))
                except InvalidInputError as error:
                    problems.append(left_out("source", child, error))
        return folder

    return visit(root, 0), problems
