"""`aspectkg embed`: a folder of pictures to vectors, with no graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Annotated

import numpy as np
import typer

from aspectkg.errors import ErrorInfo, needs_extra
from aspectkg.settings import load_settings
from aspectkg.vectors import ImageVectors
from aspectkg.whole import whole_file
from aspectkg_cli.options import JsonOption, OptionalGraphOption, UrlOption, connect, names_a_graph
from aspectkg_cli.output import count, print_result
from aspectkg_cli.picture_batches import PictureBatches


@contextmanager
def _embedder(
    graph: Path | None, url: str | None
) -> Iterator[Callable[[Sequence[bytes]], ImageVectors]]:
    if names_a_graph(graph, url):
        with connect(graph or Path(), url) as opened:
            yield opened.embed
    else:
        with needs_extra():
            from aspectkg_embedding.service import EmbeddingService

        yield EmbeddingService(load_settings()).embed_images


def embed(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Read with its subfolders.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The .npz file to write.")],
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    started, pictures, blocks = monotonic(), PictureBatches.in_folder(folder), []
    with _embedder(graph, url) as embed_images:
        for names, files in pictures.read("Embedding"):
            result = embed_images(files)
            for name, outcome in zip(names, result.outcomes, strict=True):
                if isinstance(outcome, ErrorInfo):
                    pictures.failures[name] = outcome
            if len(result.vectors):
                blocks.append(result.vectors)
    embedded, problems = pictures.finish(), pictures.problems
    with whole_file(out) as draft, draft.open("wb") as file:
        np.savez(file, files=np.array(embedded), vectors=np.concatenate(blocks))
    done = f"{count(len(embedded), 'image')} embedded, {count(len(problems), 'problem')}"
    print_result(
        {"out": str(out), "embedded": len(embedded), "problems": problems},
        f"Done in {monotonic() - started:.1f} s: {done}. Wrote {out}.",
        as_json,
    )
