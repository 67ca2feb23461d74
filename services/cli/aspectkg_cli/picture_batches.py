"""Picture files, read a batch at a time. One that is bad costs the others nothing."""

from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

from aspectkg.batching import BYTES_PER_CALL, IMAGES_PER_CALL, batches
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.pictures import picture_files, read_picture
from aspectkg.settings import load_settings
from aspectkg_cli.output import progress, say_problems


class PictureBatches:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self.failures: dict[str, ErrorInfo] = {}
        """By name. The caller adds those that the model refuses."""

    @classmethod
    def in_folder(cls, folder: Path) -> "PictureBatches":
        if not (paths := dict(picture_files([folder]))):
            raise InvalidInputError(f"{folder} holds no picture files.")
        return cls(paths)

    def read(
        self, label: str, size: int = IMAGES_PER_CALL
    ) -> Generator[tuple[list[str], list[bytes]]]:
        """Yields names and their files, and shows the progress."""
        done = 0
        with progress(label) as show:
            for batch in batches(self._files(), size, lambda file: len(file[1]), BYTES_PER_CALL):
                yield [name for name, _ in batch], [data for _, data in batch]
                done += len(batch)
                show(f"{done:,} of {len(self._paths):,}")

    def finish(self) -> list[str]:
        """Reports the failures, and returns the others' names."""
        say_problems([f"{name}: {error.message}" for name, error in self.failures.items()])
        if not (good := [name for name in self._paths if name not in self.failures]):
            raise InvalidInputError("None of the pictures could be read.")
        return good

    @property
    def problems(self) -> list[dict[str, str]]:
        return [{"item": name, "message": error.message} for name, error in self.failures.items()]

    def _files(self) -> Iterator[tuple[str, bytes]]:
        most_bytes = load_settings().max_image_bytes
        for name, path in self._paths.items():
            try:
                yield name, read_picture(path, most_bytes)
            except InvalidInputError as error:
                self.failures[name] = error.info
