"""Times each export, with its peak memory.

python -m benchmarks.exports GRAPH     # Of a graph's folder
python -m benchmarks.exports 200 2000  # Of synthetic graphs with so many images
"""

import io
import json
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aspectkg
from aspectkg import exports
from aspectkg.settings import Settings

WRITERS = {
    "parquet": partial(exports.write_parquet, vectors=True),
    "imagefolder": exports.write_imagefolder,
    "webdataset": exports.write_webdataset,
    "folders": exports.write_folders,
    "turtle": exports.write_rdf,
    "ntriples": partial(exports.write_rdf, syntax="ntriples"),
    "eal": exports.write_eal,
}


def synthetic(folder: Path, images: int) -> Path:
    """Ten 64 x 64 pictures of noise for each entity, of 12 kB each, and five aspects."""
    from PIL import Image

    from tests.support import make_model

    chance = random.Random(0)
    (folder / "in").mkdir(parents=True)

    def picture() -> str:
        Image.frombytes("RGB", (64, 64), chance.randbytes(12288)).save(file := io.BytesIO(), "PNG")
        (folder / "in" / (name := f"{chance.random()}.png")).write_bytes(file.getvalue())
        return name

    def aspect(number: int) -> dict[str, object]:
        text = "\n".join(" ".join(chance.randbytes(3).hex() for _ in range(60)) for _ in range(3))
        return {"name": f"Aspect {number}", "text": text, "images": [picture(), picture()]}

    with (records := folder / "in" / "records.jsonl").open("w") as lines:
        for number in range(images // 10):
            record = {"name": f"Entity {number}", "aspects": list(map(aspect, range(5)))}
            print(json.dumps(record), file=lines)
    settings = Settings(image_model=make_model(folder / "model"), precision="fp32")
    with aspectkg.open_graph(folder / "graph", create=True, settings=settings) as graph:
        assert not graph.build(records).problems
    return folder / "graph"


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
    for given in arguments:
        with TemporaryDirectory() as scratch:
            folder = synthetic(Path(scratch), int(given)) if given.isdigit() else Path(given)
            print(given, flush=True)
            for name in WRITERS:
                subprocess.run([sys.executable, "-m", __spec__.name, name, folder], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
