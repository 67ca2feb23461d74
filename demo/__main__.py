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
print("photographs from scikit-image. The first run downloads the models.")
show("Build the graph.", "build", str(write_sample(Path(GRAPH, "sample"))))
show("An entity has aspects.", "aspects", "photography")
show("Search sees only pixels.", "search", "stars in the night sky", "--limit", "3")
show("One entity, one sentence ...", "link", "spaceflight", "Strong winds delayed the lift-off.")
show("... and another.", "link", "spaceflight", "The crew practised in a pool for months.")
print(f"\nTo explore it in a browser, run:  .venv/bin/aspectkg serve --graph {GRAPH}")
print("and open the page at http://127.0.0.1:8000/")
