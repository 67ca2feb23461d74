"""clip-retrieval's server over the same vectors, in an environment of its own."""

import socket
import subprocess
import time
import venv
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.data import CACHE
from benchmarks.scale import synthetic
from demo.servers import free_ports

VERSION = "2.45.0"
_ENVIRONMENT = CACHE / "clip-retrieval"
_PYTHON = _ENVIRONMENT / "bin" / "python"
_PROGRAM = [_PYTHON, "-P", Path(__file__).with_name("peer_program.py")]
_TUNING_TEXTS = 200


def indexed(size):
    """Installs the peer and builds its index, once. Returns the breadth of its search."""
    if not (_ENVIRONMENT / "bin" / "clip-retrieval").exists():
        venv.create(_ENVIRONMENT, with_pip=True)
        wanted = [f"clip-retrieval=={VERSION}", "python-dateutil==2.9.0.post0", "setuptools<81"]
        subprocess.run([_PYTHON, "-m", "pip", "install", "--quiet", *wanted], check=True)
    folder = synthetic.made(size) / "peer"
    if not (folder / "breadth").exists():
        folder.mkdir(exist_ok=True)
        texts = list(islice(synthetic.phrases("tuning"), _TUNING_TEXTS))
        queries, truth = synthetic.exact_nearest(size, texts)
        np.savez(folder / "tuning.npz", queries=queries, truth=truth)
        subprocess.run([*_PROGRAM, "index", folder], check=True)
    return int((folder / "breadth").read_text())


@contextmanager
def serving(size):
    """Gives the port."""
    (port,), folder = free_ports(1), size.folder / "peer"
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen([*_PROGRAM, "serve", folder, str(port)], stdout=log, stderr=log) as server,
    ):
        try:
            while not _listens(port):
                if server.poll() is not None:
                    raise SystemExit(f"clip-retrieval did not start: see {log.name}.")
                time.sleep(0.5)
            yield port
        finally:
            server.terminate()


def _listens(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
