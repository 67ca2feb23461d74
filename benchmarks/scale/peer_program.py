"""Runs in clip-retrieval's own environment: `index FOLDER`, or `serve FOLDER PORT`."""

import json
import sys
from pathlib import Path

import faiss
import numpy as np
import pandas as pd

BREADTHS = [round(16 * 2 ** (step / 2)) for step in range(21)]


def index(folder):
    """HNSW, at the least breadth that has a recall of 0.95 on texts that are not timed."""
    vectors, tuning = np.load(folder.parent / "vectors.npy"), np.load(folder / "tuning.npz")
    graph = faiss.IndexHNSWFlat(vectors.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
    graph.add(vectors)
    for breadth in BREADTHS:
        graph.hnsw.efSearch = breadth
        _, found = graph.search(tuning["queries"], 10)
        recall = (found[:, :, None] == tuning["truth"][:, None, :]).any(2).mean()
        print(f"efSearch {breadth}: recall {recall:.3f}", file=sys.stderr)
        if recall >= 0.95:
            break
    faiss.write_index(graph, str(folder / "image.index"))
    (folder / "metadata").mkdir(exist_ok=True)
    ids = np.load(folder.parent / "ids.npy").astype(str)
    rows = pd.DataFrame({"url": ids, "caption": "A caption of an ordinary length, like this."})
    rows.to_parquet(folder / "metadata" / "0.parquet")
    (folder / "breadth").write_text(str(breadth))


def serve(folder, port):
    import flask
    from clip_retrieval.clip_back import clip_back

    # It would listen on every interface.
    run = flask.Flask.run
    flask.Flask.run = lambda app, **options: run(app, **options | {"host": "127.0.0.1"})
    (folder / "indices.json").write_text(json.dumps({"images": str(folder)}))
    clip_back(
        str(folder / "indices.json"),
        int(port),
        clip_model="open_clip:ViT-B-32-quickgelu/openai",
        enable_mclip_option=False,
        provide_aesthetic_embeddings=False,
    )


if __name__ == "__main__":
    {"index": index, "serve": serve}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
