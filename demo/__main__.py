"""Builds the sample graph and asks it a few things, through the command line."""

import shlex
import subprocess
import sys
from pathlib import Path

from demo.sample import write_sample

GRAPH = "demo-graph"


def show(comment: str, *arguments: str) -> None:
    command = [*arguments, "--graph", GRAPH]
    print(f"\n# {comment}\n$ aspectkg {shlex.join(command)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "aspectkg_cli", *command]).returncode:
        sys.exit(status)


print("This is a sample: five short articles written for the demo, with openly licensed")
print("photographs from scikit-image. The first run downloads the model.")
show("Build the graph.", "build", str(write_sample(Path(GRAPH, "sample"))))
show("An entity has aspects.", "aspects", "photography")
show("An aspect has its own pictures, and those beneath it.", "images", "photography", "Medicine")
show("Search sees only pixels.", "search", "stars in the night sky", "--limit", "3")
print(f"\nNext: .venv/bin/aspectkg serve --graph {GRAPH}")
