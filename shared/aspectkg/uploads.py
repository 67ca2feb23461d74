"""How a job's files get from the caller's machine to the service that reads them."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from aspectkg.formats.collection_files import named_pictures
from aspectkg.jobs import JobRequest
from aspectkg.names import digest
from aspectkg.settings import MIB, load_settings

if TYPE_CHECKING:
    from aspectkg.blobs import BlobStore
    from aspectkg.graph import Graph

UPLOADS = "uploads"
_MOST_UNPACKED_BYTES = 1024 * MIB
_MOST_UNPACKED_FILES = 100_000
_COMPRESSED = (".jpg", ".jpeg", ".png", ".webp", ".zim", ".gz")


def upload_key(upload: str) -> str:
    return f"{UPLOADS}/{upload}.zip"


def send_files(graph: "Graph", request: JobRequest) -> JobRequest:
    """Uploads the files that a request names, and names them within that upload."""
    paths = list(dict.fromkeys(map(Path, request.files())))
    settings = load_settings()
    if all(map(settings.shares, request.files())):
        return request

    def pictures(path: Path) -> list[Path]:
        if request.mapping and str(path) != request.thesaurus:
            return named_pictures(path, request.mapping, settings.max_page_bytes)
        return list(path.with_name(f"{path.stem}_files").rglob("*"))

    data, names = _pack(paths, pictures, settings.max_request_bytes)
    inside = dict(zip(paths, names, strict=True))
    sent = request.renamed(lambda file: inside[Path(file)])
    return sent.model_copy(update={"upload": graph.upload("sources.zip", data)})


def _pack(
    paths: Sequence[Path], pictures: Callable[[Path], list[Path]], limit: int
) -> tuple[bytes, list[str]]:
    """A zip of files and folders, each with its pictures, and their names within it."""
    packed, names = io.BytesIO(), []
    with zipfile.ZipFile(
        packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path in paths:
            # The server knows records by this name, as a local graph knows them by their path.
            origin = digest(gethostname(), str(path))
            names.append(f"{origin}/{path.name}")
            for file in (path, *path.rglob("*"), *pictures(path)):
                inside = file.relative_to(path.parent)
                private = file.is_symlink() or any(part[0] == "." for part in inside.parts)
                if not file.is_file() or (private and file != path):
                    continue
                if packed.tell() + file.stat().st_size > limit:
                    raise TooLargeError(
                        f"An upload has at most {limit:,} bytes. Send less at a time, or put "
                        "the files in the server's ASPECTKG_SOURCES_FOLDER."
                    )
                how = zipfile.ZIP_STORED if file.suffix.lower() in _COMPRESSED else None
                archive.write(file, f"{origin}/{inside.as_posix()}", how)
    return packed.getvalue(), names


@dataclass(frozen=True)
class Unpacked:
    root: Path

    def path(self, name: str) -> Path:
        if "\0" in name or not (path := (self.root / name).resolve()).is_relative_to(self.root):
            raise InvalidInputError("A source lies outside the upload.")
        return path

    def whole(self) -> Path:
        entries = [path for path in self.root.iterdir() if path.name != "__MACOSX"]
        return entries[0] if len(entries) == 1 else self.root

    def hide(self, text: str) -> str:
        """The temporary folder means nothing to the caller."""
        return text.replace(str(self.root), "upload")


@contextmanager
def unpacked(blobs: "BlobStore", upload: str) -> Iterator[Unpacked]:
    with TemporaryDirectory() as scratch:
        try:
            _unpack(blobs.get(upload_key(upload)), Path(scratch))
        except NotFoundError:
            raise InvalidInputError("The upload is unknown, or has been used.") from None
        yield Unpacked(Path(scratch).resolve())


@contextmanager
def with_files(blobs: "BlobStore", request: JobRequest) -> Iterator[JobRequest]:
    """The request with paths that this process can read."""
    if not request.upload:
        yield request
        return
    with unpacked(blobs, request.upload) as files:
        local = request.renamed(lambda name: str(files.path(name)))
        yield (
            local if request.files() else local.model_copy(update={"sources": [str(files.whole())]})
        )


def _unpack(data: bytes, folder: Path) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > _MOST_UNPACKED_BYTES or len(members) > _MOST_UNPACKED_FILES:
                raise TooLargeError(
                    f"It unpacks to over {_MOST_UNPACKED_BYTES:,} bytes or "
                    f"{_MOST_UNPACKED_FILES:,} files."
                )
            # zipfile keeps every name inside the folder, and makes no links.
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InvalidInputError(f"It can't be unpacked: {error}") from None
