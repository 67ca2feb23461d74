"""Files and folders that are written whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aspectkg.errors import InvalidInputError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a draft that takes the file's place only once it is finished."""
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{path} is a pipe or a device. Name a regular file.")
    target = path.resolve()  # A link stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".") as staging:
        yield Path(staging, path.name)
        Path(staging, path.name).replace(target)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """The same for a folder that is new or empty."""
    _require_free(path)
    # An empty one may be a mount point or someone's working folder, so it is filled, not replaced.
    home = path if path.exists() else path.parent
    home.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home, prefix=".") as staging:
        draft = Path(staging, "draft")
        draft.mkdir()
        yield draft
        _require_free(path, Path(staging).name)
        if path.exists():
            for child in list(draft.iterdir()):
                child.rename(path / child.name)
        else:
            draft.rename(path)


def _require_free(path: Path, own: str = "") -> None:
    if path.exists() and not path.is_dir():
        raise InvalidInputError(f"{path} is a file. Name a new or empty folder.")
    if path.exists() and (other := next((x for x in path.iterdir() if x.name != own), None)):
        raise InvalidInputError(f"{path} already has {other.name}. Name a new or empty folder.")
