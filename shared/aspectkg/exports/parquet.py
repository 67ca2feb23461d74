"""The two layouts that Hugging Face `datasets` loads: Parquet files, and an image folder."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson

from aspectkg.batching import batches
from aspectkg.domain import Credit
from aspectkg.errors import needs_extra
from aspectkg.exports.reading import EVERYTHING, Exported, Item, OnProgress, Selection, items
from aspectkg.graph import Graph
from aspectkg.settings import MIB
from aspectkg.sources import Source
from aspectkg.whole import whole_folder

_PILLOW_READS = {f"image/{name}" for name in ("jpeg", "png", "gif", "webp", "bmp", "tiff")}
_ROWS_PER_GROUP, _BYTES_PER_GROUP = 256, 16 * MIB
_GROUPS_PER_FILE = 64

Row = dict[str, Any]


def write_parquet(
    graph: Graph,
    out: Source,
    selection: Selection = EVERYTHING,
    *,
    vectors: bool = False,
    on_progress: OnProgress = None,
) -> Exported:
    """`data/train-00000.parquet` and so on, with each picture's bytes in its row."""
    schema, done = _schema("image", vectors), Exported(out=str(out))
    with whole_folder(Path(out)) as draft:
        (draft / "data").mkdir()
        found = items(graph, selection, done, on_progress, readable=_PILLOW_READS, vectors=vectors)
        rows = (_row(x) | {"image": {"bytes": x.data, "path": _file_name(x)}} for x in found)
        groups = batches(
            rows, _ROWS_PER_GROUP, lambda r: len(r["image"]["bytes"]), _BYTES_PER_GROUP
        )
        for number, first in enumerate(groups):
            own = chain([first], islice(groups, _GROUPS_PER_FILE - 1))
            _write(draft / "data" / f"train-{number:05}.parquet", schema, own)
    return done


def write_imagefolder(
    graph: Graph,
    out: Source,
    selection: Selection = EVERYTHING,
    *,
    vectors: bool = False,
    on_progress: OnProgress = None,
) -> Exported:
    """`train/` has each picture once, and `metadata.parquet` with the rows."""
    schema, done = _schema("file_name", vectors), Exported(out=str(out))
    with whole_folder(Path(out)) as draft:
        (folder := draft / "train").mkdir()
        found = items(graph, selection, done, on_progress, readable=_PILLOW_READS, vectors=vectors)
        _write(folder / "metadata.parquet", schema, batches(_saved(found, folder), _ROWS_PER_GROUP))
    return done


def _saved(found: Iterable[Item], folder: Path) -> Iterator[Row]:
    for item in found:
        name = f"{item.image.id[:2]}/{_file_name(item)}"
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(item.data)
        yield _row(item) | {"file_name": name}


def _file_name(item: Item) -> str:
    return item.image.id + item.suffix


def _row(item: Item) -> Row:
    return item.fields() | {"vector": item.vector, "vector_model": item.model}


def _schema(picture: str, vectors: bool) -> Any:
    """Stated, since a column of empty lists shows no type."""
    with needs_extra("export"):
        import pyarrow as pa

    text, texts = pa.string(), pa.list_(pa.string())
    credit = dict.fromkeys(Credit.model_fields, text) | {"restrictions": texts}
    link = {"path": texts, "origin": text, "query": text, "score": pa.float64(), "status": text}
    columns = {
        picture: pa.struct({"bytes": pa.binary(), "path": text}) if picture == "image" else text,
        **dict.fromkeys(("image_id", "entity_id", "entity"), text),
        "types": texts,
        "aspects": pa.list_(texts),
        "score": pa.float64(),
        "credit": text,
        **credit,
        "media_type": text,
        "converted": pa.bool_(),
        **dict.fromkeys(("width", "height"), pa.int32()),
        "links": pa.list_(pa.struct(link | credit)),
    }
    if vectors:
        columns |= {"vector": pa.list_(pa.float32()), "vector_model": text}
    decoded = {"huggingface": orjson.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}
    return pa.schema(columns, metadata=decoded if picture == "image" else None)


def _write(path: Path, schema: Any, groups: Iterable[list[Row]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, schema, write_statistics=["entity_id", "licence"]) as writer:
        for group in groups:
            writer.write_table(pa.Table.from_pylist(group, schema))
