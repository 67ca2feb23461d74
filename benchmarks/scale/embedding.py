"""Picture files to vectors, beside stock open_clip on a CPU and a DataLoader pipeline on a GPU."""

import io
import os
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

from aspectkg.settings import Settings
from aspectkg_embedding.service import EmbeddingService
from benchmarks.data import DATA, wikipedia
from benchmarks.scale.rows import Row
from benchmarks.stock_clip import StockClip
from benchmarks.timing import best_seconds

COCO = DATA / "coco" / "images"
GPU_IMAGES, GPU_WIDTH = 20_000, 500


def measure() -> list[Row]:
    timed = read(COCO.iterdir())
    others = read(DATA.glob("images-odd/exif/*")) + read(DATA.glob("imagesim/*/images/*"))[::2]
    others += read(path for path in wikipedia("with-images").rglob("*.jpg") if path.is_file())
    stock = StockClip()
    exact = stock.images(timed + others)
    ours = EmbeddingService(Settings(device="cpu"))
    fidelity = worst_cosine("CPU", ours, timed + others, exact)
    return [
        warm(stock, ours, timed),
        whole_command(len(timed)),
        fidelity,
        *on_gpu(stock, timed, others, exact),
    ]


def read(paths):
    return [path.read_bytes() for path in sorted(paths)]


def worst_cosine(device, service, files, exact):
    cosines = (service.embed_images(files).vectors * exact).sum(axis=1)
    ours = f"mean {cosines.mean():.4f}, {len(files)} photographs"
    return cosine_row(device, ours, float(cosines.min()))


def cosine_row(device, ours, worst):
    work = f"Worst cosine of an image's vector, {device}"
    return Row(work, "stock open_clip in fp32", ours, worst, at_least=0.99, unit="", digits=4)


def warm(stock, service, files):
    theirs, ours = best_seconds(3, lambda: stock.images(files), lambda: service.embed_images(files))
    return Row(
        f"{len(files)} COCO photographs to vectors, CPU, images/s",
        f"stock open_clip: {len(files) / theirs:.1f}",
        f"{len(files) / ours:.1f}",
        theirs / ours,
        at_least=2.5,
    )


def whole_command(count):
    def run(*command):
        environment = os.environ | {"ASPECTKG_DEVICE": "cpu"}
        subprocess.run(command, check=True, capture_output=True, env=environment)

    with TemporaryDirectory() as folder:
        files = Path(folder, "stock.npz"), Path(folder, "ours.npz")
        program = Path(sys.executable).with_name("aspectkg")
        theirs, ours = best_seconds(
            2,
            lambda: run(sys.executable, "-m", "benchmarks.stock_clip", COCO, files[0]),
            lambda: run(program, "embed", COCO, "--out", files[1]),
        )
        if any(len(np.load(file)["vectors"]) != count for file in files):
            raise RuntimeError("A command did not embed every file.")
    work = "The same as a whole `aspectkg embed`, seconds"
    return Row(work, f"stock open_clip: {theirs:.1f}", f"{ours:.1f}", theirs / ours, at_least=2.5)


def on_gpu(stock, timed, others, exact):
    if not torch.cuda.is_available():
        return [*gpu_speed_rows(None, None), cosine_row("GPU", "", None)]
    service = EmbeddingService(Settings(device="cuda"))
    thumbnails = [thumbnail(file) for file in timed]
    exact = np.concatenate([exact, stock.images(thumbnails)])
    fidelity = worst_cosine("GPU", service, timed + others + thumbnails, exact)
    files, pipeline = list(islice(cycle(thumbnails), GPU_IMAGES)), StockClip().pipeline("cuda")
    seconds = best_seconds(3, lambda: pipeline(files), lambda: service.embed_images(files))
    return [*gpu_speed_rows(*(len(files) / each for each in seconds)), fidelity]


def gpu_speed_rows(theirs, ours):
    work = f"JPEGs {GPU_WIDTH} pixels wide to vectors, GPU, images/s"
    figure = f"{ours:,.0f}" if ours else ""
    baseline = "a DataLoader pipeline" + (f": {theirs:,.0f}" if theirs else "")
    return [
        Row(work, "", figure, ours, at_least=10_000, unit="", digits=0),
        Row(work, baseline, figure, ours and ours / theirs, at_least=5),
    ]


def thumbnail(file):
    image, saved = Image.open(io.BytesIO(file)).convert("RGB"), io.BytesIO()
    size = GPU_WIDTH, round(GPU_WIDTH * image.height / image.width)
    image.resize(size).save(saved, "JPEG", quality=85)
    return saved.getvalue()
