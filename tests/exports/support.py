import json

import pytest

from aspectkg import exports
from tests.graph.support import write_records

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="200" height="150"><circle r="90"/></svg>'
AWKWARD = 'a "b" <i>\\ {c} $x$ """ . \u2028'
FOLDER_WRITERS = [
    exports.write_parquet,
    exports.write_imagefolder,
    exports.write_webdataset,
    exports.write_folders,
]
each_folder_writer = pytest.mark.parametrize("write", FOLDER_WRITERS)


def shown(seed, licence="CC BY 4.0", **more):
    credit = {"author": f"Studio {seed}", "licence": licence, "caption": f"Picture {seed}"}
    return {"path": f"{seed}.png", **credit, **more}


def harbour(graph, folder):
    """Six pairs of an entity and an image. Both have picture 2, and one picture is an SVG."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "map.svg").write_text(SVG)
    cranes = {"name": "Cranes", "images": [shown(2), shown(3, "CC0", source_url="not a url")]}
    ships = {"name": "Ships", "images": [shown(2)], "aspects": [cranes]}
    port = {"id": "Q44782", "name": "Port", "types": ["place"], "aspects": [ships]}
    boat = {"id": "a> <b ../%", "name": f"Boat {AWKWARD}", "types": ["craft"], "language": "e n"}
    records = (
        port | {"images": [shown(1, caption=AWKWARD, author=AWKWARD)]},
        boat | {"images": [shown(2, "CC0"), shown(4), {"path": "map.svg"}]},
    )
    job = graph.build(write_records(folder / "harbour.jsonl", *records, seeds=range(1, 5)))
    assert job.ok and not job.problems


def pairs(graph):
    return sorted((e.id, i.id) for e in graph.iter_entities() for i in graph.iter_images(e.id))


def load_rows(kind, folder, cache):
    import datasets

    datasets.config.HF_HUB_OFFLINE = True
    return datasets.load_dataset(kind, data_dir=str(folder), split="train", cache_dir=str(cache))


def load_samples(folder):
    import webdataset

    shards = sorted(map(str, folder.glob("*.tar")))
    return list(webdataset.WebDataset(shards, shardshuffle=False).decode("pil"))


def load_lines(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def load_store(file):
    from pyoxigraph import Store

    store = Store()
    store.load(path=file)
    return store


def ask(store, pattern, *names):
    from aspectkg.exports.terms import PREFIXES

    rows = store.query(f"SELECT {' '.join(names)} {{ {pattern} }}", prefixes=PREFIXES)
    return sorted(tuple(value.value for value in row) for row in rows)
