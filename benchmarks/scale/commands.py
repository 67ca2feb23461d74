"""How long the commands that need no model take, beside importing torch and open_clip."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from aspectkg.names import format_path
from benchmarks import timing
from benchmarks.scale.rows import Row

_ROUNDS = 3
_ASPECTKG = [sys.executable, "-m", "aspectkg_cli"]
_IMPORT = "import torch, open_clip"


def _seconds(command: list[str]) -> float:
    return timing.seconds(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))


def _commands(graph: Path) -> dict[str, list[str]]:
    """They list everything, and ask about the first entity's fullest aspect."""
    where = ["--graph", str(graph), "--json"]

    def ask(*arguments: str) -> dict:
        return json.loads(subprocess.check_output([*_ASPECTKG, *arguments, *where]))

    entity = ask("entities", "--limit", "1")["entities"][0]["name"]
    aspect = max(ask("aspects", entity)["aspects"], key=lambda aspect: aspect["image_count"])
    on_graph = [
        ["entities"],
        ["aspects", entity],
        ["images", entity, format_path(aspect["path"])],
        ["stats"],
        ["jobs"],
    ]
    return {"--help": [*_ASPECTKG, "--help"]} | {
        arguments[0]: [*_ASPECTKG, *arguments, *where] for arguments in on_graph
    }


def measure(graph: Path) -> list[Row]:
    commands = {_IMPORT: [sys.executable, "-c", _IMPORT]} | _commands(graph)
    # They take turns, so that a busy moment slows them all.
    rounds = [{name: _seconds(line) for name, line in commands.items()} for _ in range(_ROUNDS)]
    seconds = {name: median(timed[name] for timed in rounds) for name in commands}
    baseline = seconds.pop(_IMPORT)
    slowest = max(seconds, key=seconds.__getitem__)
    return [
        Row(
            f"The slowest of {len(seconds)} commands that need no model, start to exit",
            f"`{_IMPORT}`: {baseline:.2f} s",
            f"`{slowest}`: {seconds[slowest]:.2f} s (`--help`: {seconds['--help']:.2f} s)",
            seconds[slowest] / baseline,
            at_most=1 / 3,
        )
    ]
