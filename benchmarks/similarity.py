"""Every measure against people's scores, and reranking: `python -m benchmarks.similarity`."""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import aspectkg
from aspectkg.blobs import BlobStore
from aspectkg.formats.image_pairs import names_of, read_pairs
from aspectkg.graph import Graph
from aspectkg.settings import Settings
from aspectkg_embedding.service import EmbeddingService
from aspectkg_retrieval.similarity import vocabulary
from aspectkg_retrieval.similarity.cache import ArrayCache
from aspectkg_retrieval.similarity.concepts import Concepts
from benchmarks.data import DATA

SETS = sorted(DATA.glob("imagesim/*/pairs.csv"))
SHARPNESSES, WEIGHTS = (1, 2, 3), (0, 0.25, 0.5, 1, 2)


def quality(graph: Graph) -> None:
    report = graph.evaluate(SETS, task="similarity").report
    assert report
    print("| Measure |", " | ".join(file.parent.name for file in SETS), "| Mean |")
    for rows in zip(*(table.rows for table in report.tables), strict=True):
        cells = (f"{r['spearman']:.3f} ({r['low']:.2f}, {r['high']:.2f})" for r in rows)
        mean = statistics.mean(float(row["spearman"]) for row in rows)
        print(f"| `{rows[0]['measure']}` |", " | ".join(cells), f"| {mean:.3f} |")
    print(*(table.title for table in report.tables), sep="\n")


def held_out(scratch: Path) -> None:
    """The default measure on each set, with its two numbers chosen on the other three."""
    embedder, settings = EmbeddingService(Settings()), list(product(SHARPNESSES, WEIGHTS))
    words = vocabulary.load(embedder, ArrayCache(lambda: BlobStore.in_folder(scratch)))
    sets = []
    for file in SETS:
        rows = read_pairs(file, ["similarity"])
        names, ends = np.unique(list(map(names_of, rows)), return_inverse=True)
        found = embedder.embed_images([(file.parent / "images" / n).read_bytes() for n in names])
        sets.append((found.vectors, ends.reshape(-1, 2).T, [float(r["similarity"]) for r in rows]))
    table = np.zeros((len(settings), len(sets)))
    for row, setting in zip(table, settings, strict=True):
        concepts = Concepts(words, *setting)
        for index, (vectors, (a, b), truth) in enumerate(sets):
            signatures = concepts.signatures(vectors)
            row[index] = spearmanr((signatures @ signatures.T)[a, b], truth).statistic
    chosen = [np.delete(table, index, axis=1).mean(axis=1).argmax() for index in range(len(sets))]
    scores = table[chosen, range(len(sets))]
    print(f"Held out: {scores.round(3)}, mean {scores.mean():.3f}", [settings[i] for i in chosen])
    print("Best on all:", settings[table.mean(axis=1).argmax()])


def search(graph: Graph, scratch: Path) -> None:
    """Each of 50 pictures is sought by its thumbnail, among the animals, fruits and vegetables."""
    for file in DATA.glob("imagesim/peterson-*/images/*"):
        (folder := scratch / "pictures" / "All" / file.parts[-3]).mkdir(parents=True, exist_ok=True)
        (folder / file.name).write_bytes(file.read_bytes())
    graph.build(scratch / "pictures")
    wanted = sorted(image.id for image in graph.iter_images("All"))[:50]
    results: dict[bool, list[tuple[float, bool, float]]] = {False: [], True: []}
    for image in wanted:
        query = graph.thumbnail(image, 160)
        for rerank, found in results.items():
            start = time.perf_counter()
            best = graph.search(image=query, rerank=rerank).images[0]
            found.append((time.perf_counter() - start, best.id == image, best.score))
    for rerank, found in results.items():
        seconds, firsts, scores = zip(*found, strict=True)
        print(
            f"rerank={rerank}: median {1000 * statistics.median(seconds):.0f} ms, "
            f"{sum(firsts)} of {len(firsts)} first, median score {statistics.median(scores):.3f}"
        )


def cold_start() -> None:
    files = sorted((SETS[0].parent / "images").iterdir())[:2]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "aspectkg_cli", "similarity", *files], check=True)
    print(f"The whole command, for one pair: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with aspectkg.open_graph(Path(scratch, "graph"), create=True) as opened:
            quality(opened)
            held_out(Path(scratch, "cache"))
            search(opened, Path(scratch))
        cold_start()
