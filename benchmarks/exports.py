"""Times each export of a graph's folder, with its peak memory.

python -m benchmarks.exports GRAPH
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aspectkg
from aspectkg import exports

WRITERS = {
    "parquet": partial(exports.write_parquet, vectors=True),
    "imagefolder": exports.write_imagefolder,
    "webdataset": exports.write_webdataset,
    "folders": exports.write_folders,
    "turtle": exports.write_rdf,
    "ntriples": partial(exports.write_rdf, syntax="ntriples"),
    "eal": exports.write_eal,
}


def measure(name: str, folder: str) -> None:
    with TemporaryDirectory() as scratch, aspectkg.open_graph(folder) as graph:
        start, cpu = time.perf_counter(), time.process_time()
        done = WRITERS[name](graph, Path(scratch, "out.jsonl" if name == "eal" else "out"))
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        size = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
    # Linux's own high-water mark: ru_maxrss would be the parent's, if that is larger.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    counts = done.model_dump(exclude={"out"}, exclude_defaults=True)
    print(f"{name}: {seconds:.1f} s, {cpu:.1f} CPU s, peak {peak / 1024:.0f} MiB,", end=" ")
    print(f"{size / 1e6:.1f} MB written, {counts}", flush=True)


def main(arguments: list[str]) -> None:
    if arguments[0] in WRITERS:
        measure(*arguments)
        return
    for name in WRITERS:
        subprocess.run([sys.executable, "-m", __spec__.name, name, arguments[0]], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
