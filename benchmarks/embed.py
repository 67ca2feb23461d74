"""Image embedding beside stock open_clip, on the CPU: `python -m benchmarks.embed`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from aspectkg.settings import Settings
from aspectkg_embedding.service import EmbeddingService
from benchmarks.data import DATA
from benchmarks.stock_clip import StockClip

TIMED = DATA / "coco" / "images"
ALSO_COMPARED = ["imagesim/*/images/*", "images-odd/exif/*"]


def best_seconds(repeats: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment doesn't fall on one of them alone."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def whole_commands(repeats: int) -> list[float]:
    def run(*command: str | Path) -> None:
        environment = os.environ | {"ASPECTKG_DEVICE": "cpu"}
        subprocess.run(command, check=True, capture_output=True, env=environment)

    with tempfile.TemporaryDirectory() as folder:
        stock, ours = Path(folder, "stock.npz"), Path(folder, "ours.npz")
        seconds = best_seconds(
            repeats,
            lambda: run(sys.executable, "-m", "benchmarks.stock_clip", TIMED, stock),
            lambda: run(Path(sys.executable).with_name("aspectkg"), "embed", TIMED, "--out", ours),
        )
        if np.load(stock)["vectors"].shape != np.load(ours)["vectors"].shape:
            raise SystemExit("The two commands did not embed the same files.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    timed = [path.read_bytes() for path in sorted(TIMED.iterdir())]
    compared = timed + [p.read_bytes() for glob in ALSO_COMPARED for p in sorted(DATA.glob(glob))]
    stock, service = StockClip(), EmbeddingService(Settings(device="cpu"))

    cosines = (stock.images(compared) * service.embed_images(compared).vectors).sum(axis=1)
    warm = best_seconds(repeats, lambda: stock.images(timed), lambda: service.embed_images(timed))
    cold = whole_commands(repeats)

    count, cpu = len(timed), torch.cpu.get_capabilities()["cpu_name"]
    print(
        f"{cpu}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads;"
        f" best of {repeats}.\n",
        "| Measure | Stock open_clip | AspectKG | Speed-up | Target |",
        "|---|---|---|---|---|",
        f"| Warm, {count} COCO photographs, images/s | {count / warm[0]:.1f}"
        f" | {count / warm[1]:.1f} | {warm[0] / warm[1]:.2f} | 1.8 |",
        f"| Whole command, the same files, seconds | {cold[0]:.1f} | {cold[1]:.1f}"
        f" | {cold[0] / cold[1]:.2f} | 1.8 |",
        f"| Worst (mean) cosine to stock, {len(compared)} photographs | 1"
        f" | {cosines.min():.4f} ({cosines.mean():.4f}) | | 0.99 |",
        sep="\n",
    )


if __name__ == "__main__":
    main()
