"""Finds the real evaluation data, which is not part of the project."""

import os
import tarfile
import tempfile
from pathlib import Path

import aspectkg

DATA = Path(os.environ.get("ASPECTKG_DATA", Path(__file__).parents[2] / "shared" / "data"))
CACHE = Path.home() / ".cache" / "aspectkg-data"


def wikipedia(name: str) -> Path:
    """The folder of one Wikipedia set, unpacked into the cache if it comes as an archive."""
    if (DATA / "wikipedia" / name).is_dir():
        return DATA / "wikipedia" / name
    if not (CACHE / name).is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=CACHE) as staging,
            tarfile.open(DATA / "wikipedia" / f"{name}.tar.xz") as archive,
        ):
            archive.extractall(staging, filter="data")
            Path(staging, name).rename(CACHE / name)
    return CACHE / name


def graph_of(*names: str) -> Path:
    """A graph of these Wikipedia sets, built and prepared for linking once, in the cache."""
    folder = CACHE / f"graph-{'+'.join(names)}"
    with aspectkg.open_graph(folder, create=True) as graph:
        graph.build([wikipedia(name) for name in names], offline=True)
        graph.index()
    return folder
