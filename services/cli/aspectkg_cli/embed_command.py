"""`aspectkg embed`: a folder of pictures to vectors, with no graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Annotated

import numpy as np
import typer

from aspectkg.batching import image_batches
from aspectkg.errors import ErrorInfo, InvalidInputError, needs_extra
from aspectkg.pictures import picture_files, read_picture
from aspectkg.settings import Settings, load_settings
from aspectkg.vectors import ImageVectors
from aspectkg_cli.options import JsonOption, OptionalGraphOption, UrlOption, connect, names_a_graph
from aspectkg_cli.output import count, plain, print_json, progress, say, whole_file

app = typer.Typer()


@contextmanager
def _embedder(
    graph: Path | None, url: str | None, settings: Settings
) -> Iterator[Callable[[Sequence[bytes]], ImageVectors]]:
    if names_a_graph(graph, url):
        with connect(graph or Path(), url) as opened:
            yield opened.embed
    else:
        with needs_extra():
            from aspectkg_embedding.service import EmbeddingService

        yield EmbeddingService(settings).embed_images


@app.command()
def embed(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The .npz file to write.")],
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Embed the pictures in and beneath a folder, as the arrays `files` and `vectors`."""
    started = monotonic()
    settings = load_settings()
    names = [name for name, _ in picture_files([folder])]
    if not names:
        raise InvalidInputError(f"{folder} holds no picture files.")
    failures: dict[str, str] = {}

    def files() -> Iterator[tuple[str, bytes]]:
        for name in names:
            try:
                yield name, read_picture(folder / name, settings.max_image_bytes)
            except InvalidInputError as error:
                failures[name] = str(error)

    blocks = []
    with _embedder(graph, url, settings) as embed_images, progress("Embedding") as show:
        for batch in image_batches(files()):
            result = embed_images([data for _, data in batch])
            for (name, _), outcome in zip(batch, result.outcomes, strict=True):
                if isinstance(outcome, ErrorInfo):
                    failures[name] = outcome.message
            if len(result.vectors):
                blocks.append(result.vectors)
            show(f"{sum(map(len, blocks)) + len(failures):,} of {len(names):,}")

    for name, message in failures.items():
        say(f"problem: {name}: {message}")
    if not blocks:
        raise InvalidInputError(f"None of the pictures in {folder} could be read.")
    embedded = [name for name in names if name not in failures]
    with whole_file(out) as draft, draft.open("wb") as file:
        np.savez(file, files=np.array(embedded), vectors=np.concatenate(blocks))
    if as_json:
        problems = [{"item": name, "message": message} for name, message in failures.items()]
        print_json({"out": str(out), "embedded": len(embedded), "problems": problems})
    else:
        done = f"{count(len(embedded), 'image')} embedded, {count(len(failures), 'problem')}"
        print(plain(f"Done in {monotonic() - started:.1f} s: {done}. Wrote {out}."))
