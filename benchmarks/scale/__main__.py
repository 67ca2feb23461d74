"""Measures every speed target beside its baseline, and writes the table in docs/benchmarks.md.

The first run makes the synthetic graphs, and installs and indexes the peer. They are cached.
"""

import argparse
import os
import re
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from benchmarks.scale import synthetic

PARTS = ["embedding", "queries", "building", "commands"]
DOCS = Path(__file__).parents[2] / "docs" / "benchmarks.md"
HEADER = ["Work", "Beside", "AspectKG", "Result", "Target", "Met"]
_TABLE = re.compile(r"(?<=<!-- targets -->\n).*(?=<!-- end of targets -->)", re.DOTALL)


def measure(part):
    """In a process of its own, so that no part inherits another's models or threads."""
    arguments = [synthetic.made(synthetic.FULL) / "graph"] if part == "commands" else []
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        return apart.submit(import_module(f"benchmarks.scale.{part}").measure, *arguments).result()


def hardware():
    import torch

    cpu = torch.cpu.get_capabilities()
    wide = [name for name in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if cpu.get(name)]
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    cores = len(os.sched_getaffinity(0))
    return f"Measured on {cores} cores of {cpu['cpu_name']} ({', '.join(wide)}), with {gpu}."


def line(cells):
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, help="Print one part's rows, and write nothing.")
    only = parser.parse_args().only
    lines = [line(HEADER), "|---" * len(HEADER) + "|"]
    for part in [only] if only else PARTS:
        rows = [line(row.cells()) for row in measure(part)]
        print(*rows, sep="\n", flush=True)
        lines += rows
    if not only:
        text = "\n".join([hardware(), "", *lines, ""])
        DOCS.write_text(_TABLE.sub(lambda _: text, DOCS.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
