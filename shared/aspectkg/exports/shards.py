"""WebDataset: tar files in which a sample's members share their name."""

import io
import tarfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import orjson

from aspectkg.errors import InvalidInputError
from aspectkg.exports.reading import EVERYTHING, Exported, Item, OnProgress, Selection, items
from aspectkg.graph import Graph
from aspectkg.settings import MIB
from aspectkg.sources import Source
from aspectkg.whole import whole_folder

SAMPLES_PER_SHARD = 1000
_BYTES_PER_SHARD = 1024 * MIB
# The suffixes that training code asks for.
_READABLE = {"image/jpeg", "image/png", "image/webp"}


def write_webdataset(
    graph: Graph,
    out: Source,
    selection: Selection = EVERYTHING,
    *,
    vectors: bool = False,
    shard_size: int = SAMPLES_PER_SHARD,
    on_progress: OnProgress = None,
) -> Exported:
    """`train-00000.tar` and so on, each with up to `shard_size` samples."""
    if shard_size < 1:
        raise InvalidInputError("A shard holds at least one sample.")
    done = Exported(out=str(out))
    with whole_folder(Path(out)) as draft:
        found = items(graph, selection, done, on_progress, readable=_READABLE, vectors=vectors)
        for number, first in enumerate(found):
            with tarfile.open(draft / f"train-{number:05}.tar", "w") as shard:
                for count, item in enumerate(chain([first], found), 1):
                    for suffix, data in _members(item):
                        member = tarfile.TarInfo(item.key + suffix)
                        member.size = len(data)
                        shard.addfile(member, io.BytesIO(data))
                    if count == shard_size or shard.offset >= _BYTES_PER_SHARD:
                        break
    return done


def _members(item: Item) -> Iterator[tuple[str, bytes]]:
    yield item.suffix, item.data
    yield ".txt", item.image.caption.encode()
    fields = item.fields()
    if item.vector is not None:
        fields["vector_model"] = item.model
        np.save(array := io.BytesIO(), item.vector)
        yield ".npy", array.getvalue()
    yield ".json", orjson.dumps(fields)
