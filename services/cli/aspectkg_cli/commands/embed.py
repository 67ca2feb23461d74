"""`aspectkg embed`: a folder of pictures to vectors, with no graph."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import Annotated

import numpy as np
import typer

from aspectkg.batching import read_ahead
from aspectkg.errors import ErrorInfo, needs_extra
from aspectkg.settings import load_settings
from aspectkg.vectors import ImageVectors
from aspectkg.whole import whole_file
from aspectkg_cli.options import JsonOption, OptionalGraphOption, UrlOption, connect, names_a_graph
from aspectkg_cli.output import count, print_result
from aspectkg_cli.picture_batches import PictureBatches

_Batch = tuple[list[str], list[bytes]]


def _embedded(
    batches: Iterator[_Batch], graph: Path | None, url: str | None
) -> Iterator[tuple[list[str], ImageVectors]]:
    if names_a_graph(graph, url):
        with connect(graph or Path(), url) as opened:
            yield from ((names, opened.embed(files)) for names, files in batches)
        return
    with needs_extra():
        from aspectkg_embedding.service import EmbeddingService

    service = EmbeddingService(load_settings())

    def embed_batch(batch: _Batch) -> tuple[list[str], ImageVectors]:
        return batch[0], service.embed_images(batch[1])

    for batch in batches:
        yield embed_batch(batch)
        if (calls := service.image_calls_at_once()) > 1:  # One at a time would starve a GPU.
            yield from read_ahead(embed_batch, batches, calls)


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
    with closing(pictures.read("Embedding")) as batches:
        for names, result in _embedded(batches, graph, url):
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
