"""A whole cluster as local processes: `make cluster`."""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, get_args

import httpx

from aspectkg.errors import UnavailableError
from aspectkg_cli.commands.run import Role
from aspectkg_gateway.keys import add_key
from demo.servers import HOST, Postgres, Redis, Seaweed, free_ports

ROLES: tuple[str, ...] = get_args(Role)
_SERVICES = [role for role in ROLES if role != "gateway" and not role.endswith("-worker")]
_ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_START_SECONDS = 600  # The first start downloads the models.


class Cluster:
    """The roles, over stores that `environment` names. Their logs are in `folder`."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str], ports: tuple[int, int] | None = None
    ) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        free = iter(free_ports(2 * len(ROLES) + 2))
        self._port, self._grpc_port = ports or (next(free), next(free))
        self.url = f"http://{HOST}:{self._port}"
        self.grpc_address = f"{HOST}:{self._grpc_port}"
        self.probe_ports = {role: next(free) for role in ROLES} | {"gateway": self._port}
        key_file, keys = folder / "key", folder / "keys"
        if not key_file.exists():
            key_file.touch(mode=0o600)
            key_file.write_text(add_key(keys, "local", "write"))
        self.key = key_file.read_text()
        self.environment = {
            "ASPECTKG_API_KEYS_FILE": str(keys),
            "ASPECTKG_SERVICE_SECRET": secrets.token_hex(16),
            "ASPECTKG_VECTORS_FOLDER": str(folder / "vectors"),
            **{f"ASPECTKG_{role.upper()}_ADDRESS": f"{HOST}:{next(free)}" for role in _SERVICES},
            **environment,
        }
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, role: str) -> None:
        command = [sys.executable, "-m", "aspectkg_cli", "run", role]
        if role == "gateway":
            command += ["--port", str(self._port), "--grpc-port", str(self._grpc_port)]
        else:
            command += ["--metrics-port", str(self.probe_ports[role])]
        with self.log(role).open("ab") as log:
            self.processes[role] = subprocess.Popen(
                command,
                env=os.environ | self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self, role: str) -> Path:
        return self.folder / f"{role}.log"

    def wait_until_ready(self, *roles: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False, verify=False) as client:
            for role in roles or self.processes:
                while not _answers(client, f"http://{HOST}:{self.probe_ports[role]}/readyz"):
                    for name, process in self.processes.items():
                        if process.poll() is not None or (
                            name == role and time.monotonic() > deadline
                        ):
                            log = self.log(name).read_text()[-2000:]
                            raise UnavailableError(f"{name} did not start:\n{log}")
                    time.sleep(0.1)

    def __enter__(self) -> Self:
        try:
            for role in ROLES:
                self.start(role)
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # The workers first, while they can still give their tasks back.
        for roles in ([role for role in ROLES if role not in _SERVICES], _SERVICES):
            stopping = [self.processes[role] for role in roles if role in self.processes]
            for process in stopping:
                process.terminate()
            for process in stopping:
                try:
                    process.wait(30)
                except subprocess.TimeoutExpired:
                    process.kill()


def _answers(client: httpx.Client, url: str) -> bool:
    with suppress(httpx.HTTPError):
        return client.get(url).is_success
    return False


def _stop(*_: object) -> None:
    # A second signal would cut the stopping short, and leave processes behind.
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(0)


def main(folder: Path) -> None:
    for ending in _ENDINGS:
        signal.signal(ending, _stop)
    stores = [Redis(folder / "redis"), Postgres(folder / "postgres"), Seaweed(folder / "seaweed")]
    with ExitStack() as stack:
        with ThreadPoolExecutor() as starting:
            list(starting.map(stack.enter_context, stores))
        environment = {name: v for store in stores for name, v in store.environment().items()}
        cluster = stack.enter_context(Cluster(folder, environment, (8000, 50051)))
        variables = cluster.environment | {"ASPECTKG_API_KEY": cluster.key}
        (folder / "env").touch(mode=0o600)
        (folder / "env").write_text("".join(f"export {n}='{v}'\n" for n, v in variables.items()))
        print(
            f"HTTP is at {cluster.url} and gRPC at {cluster.grpc_address}. Data and logs are in "
            f"{folder}.\nIn another terminal:\n\n  source {folder / 'env'}\n"
            f"  .venv/bin/aspectkg build my-pages/ --url {cluster.url}\n\nCtrl-C stops it.",
            flush=True,
        )
        while True:
            time.sleep(1)
            for role, process in cluster.processes.items():
                if process.poll() is not None:
                    print(f"{role} ended, and is started again. See {cluster.log(role)}.")
                    cluster.start(role)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1] if sys.argv[1:] else ".cluster").absolute())
    except UnavailableError as error:
        sys.exit(str(error))
