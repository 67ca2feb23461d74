"""Builds beside their encoders, their rebuilds and a cluster, and memory as the input grows."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from PIL import Image

import aspectkg
from aspectkg import context
from aspectkg.graph import Graph
from aspectkg.settings import Settings
from aspectkg_cli.wiring import Embedded
from benchmarks.data import wikipedia
from benchmarks.scale.rows import Row
from benchmarks.scale.synthetic import FULL, WORDS, sentence
from benchmarks.timing import seconds
from demo.sample import write_sample
from demo.servers import Postgres, Redis, Seaweed
from tests.cluster.support import running
from tests.support import COMMAND, make_model

ROUNDS = 3
RECORDS = 10_000
SMALL, LARGE = 5, 50
"""Entities of the paper's shape."""
ASPECTS = round(FULL.aspects / FULL.entities)
PICTURES_PER_ASPECT = round(FULL.images / FULL.entities / ASPECTS)
FLAT = 1.25
EXPORTS = {"parquet": ["--vectors"], "webdataset": [], "turtle": []}

# A child's peak starts at its parent's, so the command needs a small parent.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def build_twice(graph: Graph, source: Path) -> tuple[float, float]:
    began = time.perf_counter()
    first = graph.build(source, offline=True)
    between = time.perf_counter()
    again = graph.build(source, offline=True)
    ended = time.perf_counter()
    assert first.ok and again.ok and again.counts.unchanged == first.counts.added > 0
    return between - began, ended - between


def warm_up(graph: Graph, scratch: Path) -> None:
    """The sample shares no picture or text with what is timed."""
    assert graph.build(write_sample(scratch / "sample").parent).counts.embedded
    graph.search("both towers are loaded")


def run(*arguments: object) -> tuple[float, float]:
    """A whole command's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    line = [sys.executable, "-S", "-c", _PEAK, *COMMAND, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - began, int(done.stdout) * 1024 / 1e6


@dataclass(frozen=True)
class Warm:
    """Seconds in a process that has its models."""

    build: float
    rebuild: float
    images_alone: float
    texts_alone: float


def warm_round(source: Path) -> Warm:
    """Each encoder is then given all that the build sent it, in one call."""
    with TemporaryDirectory() as scratch:
        embedded = Embedded.shared(Path(scratch), Settings())
        embedder = embedded.services.embedder
        with embedded.application as graph:
            warm_up(graph, Path(scratch))
            with (
                patch.object(embedder, "embed_images", wraps=embedder.embed_images) as images,
                patch.object(embedder, "embed_queries", wraps=embedder.embed_queries) as texts,
            ):
                build, rebuild = build_twice(graph, source)
            with context.handling(bulk=True):
                alone = [
                    seconds(encode, [item for call in sent.call_args_list for item in call.args[0]])
                    for encode, sent in [
                        (embedder.embed_images, images),
                        (embedder.embed_queries, texts),
                    ]
                ]
    return Warm(build, rebuild, *alone)


def in_a_cluster(source: Path) -> tuple[float, float]:
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory()))
        stores = [stack.enter_context(s(root / s.PROGRAM)) for s in (Redis, Postgres, Seaweed)]
        graph = stack.enter_context(running(root / "cluster", *stores)).graph
        warm_up(graph, root)
        return build_twice(graph, source)


def rebuild_row(work: str, first: float, again: float, at_least: float | None = None) -> Row:
    return Row(
        f"An unchanged rebuild {work}, s",
        f"the first: {first:.1f}",
        f"{again:.2f}",
        first / again,
        at_least=at_least,
        digits=1,
    )


def speed_rows() -> list[Row]:
    source = wikipedia("with-images")
    rounds = [warm_round(source) for _ in range(ROUNDS)]
    warm = Warm(*map(median, zip(*map(astuple, rounds), strict=True)))
    clusters = [in_a_cluster(source) for _ in range(ROUNDS)]
    cluster, cluster_again = map(median, zip(*clusters, strict=True))
    with TemporaryDirectory() as scratch:
        first, *later = (
            run("build", source, "--offline", "--graph", scratch)[0] for _ in range(1 + ROUNDS)
        )

    def share(work: str, baseline: str, theirs: float, ours: float, at_least: float | None) -> Row:
        cells = work, f"{baseline}: {theirs:.1f}", f"{ours:.1f}"
        return Row(*cells, 100 * theirs / ours, at_least=at_least, unit="%", digits=0)

    encoders = warm.images_alone + warm.texts_alone
    return [
        share("A build of `with-images`, s", "its encoders alone", encoders, warm.build, 80),
        share("The same, s", "its image encoder alone", warm.images_alone, warm.build, None),
        share("The same in a cluster, with the upload, s", "embedded", warm.build, cluster, 75),
        rebuild_row("of that, start to exit", first, median(later), 10),
        rebuild_row("in a warm process", warm.build, warm.rebuild, 10),
        rebuild_row("in the cluster", cluster, cluster_again),
    ]


def write_records(folder: Path, entities: int, aspects: int, pictures: int) -> Path:
    """Each aspect has six sentences, and so many pictures of noise."""
    chance = random.Random(entities)
    folder.mkdir()

    def picture(topic: str) -> dict[str, str]:
        name = f"{chance.randbytes(8).hex()}.png"
        Image.frombytes("RGB", (32, 32), chance.randbytes(3072)).save(folder / name)
        return {"path": name, "caption": sentence(chance, topic), "licence": "CC BY 4.0"}

    def aspect(topic: str) -> dict[str, object]:
        text = " ".join(sentence(chance, topic) for _ in range(6))
        return {"name": topic, "text": text, "images": [picture(topic) for _ in range(pictures)]}

    with (records := folder / "records.jsonl").open("w") as lines:
        for number in range(entities):
            own = list(map(aspect, chance.sample(WORDS, aspects)))
            print(json.dumps({"name": f"Entity {number}", "aspects": own}), file=lines)
    return records


def other_rebuild_rows(scratch: Path) -> list[Row]:
    sources = {
        "a ZIM file": next(wikipedia("with-images").glob("zim/*.zim")),
        "250 pages with no pictures": wikipedia("section-links"),
        f"{RECORDS:,} records with none": write_records(scratch / "plain", RECORDS, 2, 0),
    }
    with aspectkg.open_graph(scratch / "graph", create=True) as graph:
        warm_up(graph, scratch)
        return [
            rebuild_row(f"of {name}, warm", *build_twice(graph, source))
            for name, source in sources.items()
        ]


def at_size(scratch: Path, entities: int) -> tuple[dict[str, float], float]:
    """Each command's peak memory, and the build's seconds."""
    records = write_records(scratch / f"in-{entities}", entities, ASPECTS, PICTURES_PER_ASPECT)
    graph = ["--graph", scratch / f"graph-{entities}"]
    took, peak = run("build", records, *graph)
    peaks = {"build": peak, "check": run("check", *graph)[1]}
    for name, options in EXPORTS.items():
        out = scratch / f"{name}-{entities}"
        peaks[" ".join(["export", name, *options])] = run(
            "export", name, *options, "--out", out, *graph
        )[1]
    return peaks, took


def growth_rows(scratch: Path) -> list[Row]:
    """The model is tiny and random, with vectors of the default's size."""
    model = make_model(scratch / "model", dimensions=512)
    with patch.dict(os.environ, ASPECTKG_IMAGE_MODEL=model, ASPECTKG_PRECISION="fp32"):
        # A model's first use works out its recipe, which would raise the smaller peak.
        run("build", write_records(scratch / "first", 1, 2, 8), "--graph", scratch / "graph-first")
        (small, short), (large, long) = (at_size(scratch, size) for size in (SMALL, LARGE))
    few, many = (size * ASPECTS * PICTURES_PER_ASPECT for size in (SMALL, LARGE))
    rows = [
        Row(
            f"Peak memory of `{command}` at {many:,} images, MB",
            f"a tenth: {small[command]:.0f}",
            f"{peak:.0f}",
            peak / small[command],
            at_most=FLAT,
        )
        for command, peak in large.items()
    ]
    rate = (many - few) / (long - short)
    work = "Further images a second in that build, where the model costs little"
    return [*rows, Row(work, "", "", rate, unit="", digits=0)]


def measure() -> list[Row]:
    with TemporaryDirectory() as scratch:
        return [*speed_rows(), *other_rebuild_rows(Path(scratch)), *growth_rows(Path(scratch))]
