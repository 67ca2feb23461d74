"""Generates `aspectkg.v1` from the protos: `make protos`."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROTOS = ROOT / "protos"


def generate(folder):
    files = sorted(str(file.relative_to(PROTOS)) for file in PROTOS.rglob("*.proto"))
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--python_out={folder}", *files]
    subprocess.run(command, cwd=PROTOS, check=True)


if __name__ == "__main__":
    generate(ROOT / "shared")
