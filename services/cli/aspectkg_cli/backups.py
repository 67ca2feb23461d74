"""Copying a graph between a folder and another folder or a cluster.

The rows go to a draft first. Files and vectors follow, and only then does the target get the
rows, in one step. So nobody sees half a graph, and the source's snapshot is short.
"""

import fcntl
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from aspectkg.blobs import DERIVED, BlobStore
from aspectkg.errors import InvalidInputError, NotFoundError, UnavailableError
from aspectkg.interfaces import VectorStore
from aspectkg.settings import Settings
from aspectkg.trained import MODELS
from aspectkg_cli.ownership import Ownership
from aspectkg_cli.wiring import BLOBS_FOLDER, DATABASE_FILE, VECTORS_FOLDER
from aspectkg_kg import copying
from aspectkg_kg.database import Database
from aspectkg_kg.jobs import SqlJobStore
from aspectkg_kg.objects import SqlInstances
from aspectkg_kg.service import SqlMetadata
from aspectkg_pipeline.copying import Copied, Copy, Stores
from aspectkg_retrieval.edge import EdgeVectorStore

# In a folder or a blob store, it marks all else there as what an interrupted copy left.
_UNFINISHED = "unfinished-copy"
_NOT_CONTENT = {"owner.lock", "owner.json", "lost+found"}
_BLOCK = 64 * 1024


@dataclass(frozen=True)
class Place:
    """Where a graph is kept."""

    database: Database
    blobs: BlobStore
    vectors: VectorStore

    @property
    def stores(self) -> Stores:
        return Stores(
            SqlMetadata(self.database), self.blobs, self.vectors, SqlInstances(self.database)
        )


def copy_graph(
    source: AbstractContextManager[Place],
    target: AbstractContextManager[Place],
    on_progress: Callable[[Copied], None] = lambda _: None,
) -> Copied:
    """`target` is `new_folder` or `into_cluster`, which publish the copy if it succeeds."""
    with source as origin, target as draft:
        copying.copy_rows(origin.database, draft.database)
        copy = Copy(origin.stores, draft.stores)
        return copy.run(copying.image_ids(draft.database), on_progress)


@contextmanager
def cluster(settings: Settings) -> Iterator[Place]:
    from aspectkg.rpc.clients import Remote

    blobs = BlobStore.at(settings.require("blob_url"))
    with (
        closing(Database.postgres(settings.require("database_url"))) as database,
        closing(Remote(settings, settings.outage_patience)) as remote,
    ):
        yield Place(database, blobs, remote.vectors())


@contextmanager
def _opened(database_file: Path, blobs: Path, vectors: Path) -> Iterator[Place]:
    """The caller must own them."""
    with (
        closing(Database.sqlite(database_file)) as database,
        closing(EdgeVectorStore(vectors, lambda: None)) as store,
    ):
        yield Place(database, BlobStore.in_folder(blobs), store)


@contextmanager
def _owning(folder: Path, timeout: float) -> Iterator[None]:
    ownership = Ownership(folder)
    ownership.claim(timeout, lambda: None)
    try:
        yield
    finally:
        ownership.release()


def _require_graph(folder: Path) -> None:
    if not (folder / DATABASE_FILE).is_file():
        cause = ": the copy to it never finished" if (folder / _UNFINISHED).exists() else ""
        raise NotFoundError(f"There is no graph at {folder}{cause}.")


@contextmanager
def embedded(folder: Path, settings: Settings) -> Iterator[Place]:
    """A graph in its folder, once no other command has it."""
    _require_graph(folder)
    if server := Ownership(folder).server():
        raise UnavailableError(f"{server} serves this graph. Stop it for the backup.")
    with (
        _owning(folder, settings.lock_timeout),
        _opened(folder / DATABASE_FILE, folder / BLOBS_FOLDER, folder / VECTORS_FOLDER) as place,
    ):
        SqlJobStore(place.database).interrupt_active()  # As every new owner does.
        yield place


@contextmanager
def untouched(folder: Path) -> Iterator[Place]:
    """A backup. Opening a database or a shard writes to it, so copies of them are opened."""
    _require_graph(folder)
    with ExitStack() as stack:
        try:
            # `Ownership` would write to this file.
            with suppress(FileNotFoundError):
                lock = stack.enter_context((folder / "owner.lock").open("rb"))
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UnavailableError(
                f"Another process, such as `serve` or a build, has {folder} open. Stop it first."
            ) from None
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="aspectkg-")))
        log = folder / f"{DATABASE_FILE}-wal"
        for file in [folder / DATABASE_FILE, log, *(folder / VECTORS_FOLDER).rglob("*")]:
            copy = scratch / file.relative_to(folder)
            if file.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
            elif file.exists():
                _copy_sparse(file, copy)
        blobs = (folder if (folder / BLOBS_FOLDER).is_dir() else scratch) / BLOBS_FOLDER
        yield stack.enter_context(_opened(scratch / DATABASE_FILE, blobs, scratch / VECTORS_FOLDER))


def _copy_sparse(file: Path, copy: Path) -> None:
    """A shard's files are mostly holes, which `shutil` would fill."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    zeros = bytes(_BLOCK)
    with file.open("rb") as reading, copy.open("wb") as writing:
        for block in iter(partial(reading.read, _BLOCK), b""):
            if block == zeros:
                writing.seek(_BLOCK, os.SEEK_CUR)
            else:
                writing.write(block)
        writing.truncate()


def _refuse(target: object, found: list[str]) -> NoReturn:
    more = f" and {len(found) - 5:,} more" if len(found) > 5 else ""
    raise InvalidInputError(f"{target} is not empty: it has {', '.join(found[:5])}{more}.")


def _leftovers(folder: Path) -> set[str]:
    """What an interrupted copy left. Refuses a folder that has anything else."""
    names = {path.name for path in folder.iterdir()} - _NOT_CONTENT
    if names and not (
        _UNFINISHED in names and names <= {_UNFINISHED, BLOBS_FOLDER, VECTORS_FOLDER}
    ):
        _refuse(folder, sorted(names))
    return names


@contextmanager
def new_folder(folder: Path) -> Iterator[Place]:
    folder.mkdir(parents=True, exist_ok=True)
    _leftovers(folder)  # A refused folder gets no lock file.
    with _owning(folder, 0):
        # The mark goes last, in case this is interrupted too.
        for name in sorted(_leftovers(folder), key=_UNFINISHED.__eq__):
            shutil.rmtree(folder / name)
        draft = folder / _UNFINISHED / DATABASE_FILE
        draft.parent.mkdir()
        with _opened(draft, folder / BLOBS_FOLDER, folder / VECTORS_FOLDER) as place:
            yield place
            copying.drop_unfinished_work(place.database)
        os.sync()  # Or a power cut could keep the database and lose its files.
        draft.rename(folder / DATABASE_FILE)
        shutil.rmtree(draft.parent)


@contextmanager
def into_cluster(opening: AbstractContextManager[Place]) -> Iterator[Place]:
    with opening as target, TemporaryDirectory(prefix="aspectkg-") as scratch:
        copying.require_empty(target.database)
        blobs, vectors, mark = target.blobs, target.vectors, secrets.token_bytes(16)
        if blobs.size(_UNFINISHED) is None:
            _require_no_files_or_vectors(target.stores)
        blobs.put(_UNFINISHED, mark)
        blobs.delete_images(blobs.image_ids())
        blobs.delete(blobs.keys(DERIVED) + blobs.keys(MODELS))
        for collection in vectors.collections():
            vectors.drop(collection)
        with closing(Database.sqlite(Path(scratch, DATABASE_FILE))) as draft:
            yield Place(draft, blobs, vectors)
            if blobs.size(_UNFINISHED) is None or blobs.get(_UNFINISHED) != mark:
                raise UnavailableError("Another restore into this cluster has taken over.")
            copying.copy_rows(draft, target.database)
        blobs.delete([_UNFINISHED])


def _require_no_files_or_vectors(stores: Stores) -> None:
    spaces = stores.metadata.spaces().values()
    emptied = {space.collection for space in spaces if not any(stores.vectors.entries(space))}
    found = [f"the vectors {name}" for name in stores.vectors.collections() if name not in emptied]
    if images := len(stores.blobs.image_ids()):
        found.append(f"{images:,} image files")
    if found := found + stores.blobs.keys(MODELS):
        _refuse("The cluster", found)
