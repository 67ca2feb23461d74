"""Real Redis, PostgreSQL and SeaweedFS as local processes, for `make cluster` and the tests."""

import json
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

import httpx
import psycopg
import redis

from aspectkg.errors import UnavailableError

HOST = "127.0.0.1"
_TOOLS = Path(__file__).resolve().parent.parent / ".tools" / "bin"
_PATIENCE = 60
_NOBODY = 65534


def program(name: str) -> str:
    """The path of a program. Raises `UnavailableError` if it is not installed."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = os.pathsep.join(map(str, [_TOOLS, *os.get_exec_path(), *debian]))
    if found := shutil.which(name, path=folders):
        return found
    raise UnavailableError(f"The program {name} is missing. Install it, or run `make tools`.")


def free_ports(count: int) -> list[int]:
    """Below the ports of outgoing connections, one of which could take a stopped server's."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with suppress(OSError), socket.create_server((HOST, port)):
            ports.add(port)
    return list(ports)


class Server(ABC):
    """Its folder keeps its data, log, ports and password."""

    PROGRAM: ClassVar[str]
    _PORTS: ClassVar[int] = 1
    _STOP_SIGNAL: ClassVar[signal.Signals] = signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = self.folder / "log"
        self._process: subprocess.Popen[bytes] | None = None
        kept = self.folder / "server.json"
        if not kept.exists():
            made = {"ports": free_ports(self._PORTS), "password": secrets.token_hex(16)}
            self._write_private(kept.name, json.dumps(made))
        state = json.loads(kept.read_text())
        self._ports: list[int] = state["ports"]
        self.port = self._ports[0]
        self.password: str = state["password"]

    @abstractmethod
    def environment(self) -> dict[str, str]:
        """The variables with which AspectKG reaches it."""

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Writes what it needs to start, and returns its command."""

    @abstractmethod
    def _answers(self) -> bool: ...

    def start(self) -> Self:
        """Returns once it answers."""
        if self._process and self._process.poll() is None:
            return self
        command = self._prepare()
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + _PATIENCE
        try:
            while not self._answers():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise self._failure(self.log.read_text(errors="replace"))
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self) -> None:
        """Ends it as a crash would."""
        process, self._process = self._process, None
        if process is None or process.poll() is not None:
            return
        # PostgreSQL's children each lead a group of their own.
        lists = Path("/proc").glob(f"{process.pid}/task/{process.pid}/children")
        children = [int(child) for listed in lists for child in listed.read_text().split()]
        for leader in (process.pid, *children):
            with suppress(ProcessLookupError):
                os.killpg(leader, signal.SIGKILL)
        process.wait()

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(self._STOP_SIGNAL)
            try:
                self._process.wait(_PATIENCE)
            except subprocess.TimeoutExpired:
                self.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _write_private(self, name: str, text: str) -> str:
        """Secrets go in files, since every user can read a command line."""
        file = self.folder / name
        file.touch(mode=0o600)
        file.write_text(text)
        return str(file)

    def _failure(self, output: str) -> UnavailableError:
        return UnavailableError(f"{self.PROGRAM} did not start in {self.folder}:\n{output[-1500:]}")


class Redis(Server):
    PROGRAM = "redis-server"

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@{HOST}:{self.port}/0"

    def environment(self) -> dict[str, str]:
        return {"ASPECTKG_REDIS_URL": self.url}

    def kill(self) -> None:
        """Ends it, and loses its data."""
        super().kill()
        (self.folder / "dump.rdb").unlink(missing_ok=True)

    def _prepare(self) -> list[str]:
        lines = [
            f"bind {HOST}",
            f"port {self.port}",
            f"requirepass {self.password}",
            "maxmemory-policy noeviction",
            'save ""',
            "shutdown-on-sigterm save",
        ]
        return [program(self.PROGRAM), self._write_private("redis.conf", "\n".join(lines))]

    def _answers(self) -> bool:
        with suppress(redis.RedisError), redis.Redis.from_url(self.url, socket_timeout=2) as client:
            return bool(client.ping())
        return False


def _without_root() -> list[str]:
    """PostgreSQL refuses root, so it runs as nobody, with one right: to pass closed folders."""
    if os.geteuid():
        return []
    held = int(Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0], 16)
    # By default a container has only the wider of the two.
    right = "dac_read_search" if held & 1 << 2 else "dac_override"
    return [
        program("setpriv"),
        *(f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--no-new-privs"),
        *(f"--inh-caps=-all,+{right}", f"--ambient-caps=-all,+{right}"),
        # Or access(2) would leave the right out.
        "--securebits=+no_setuid_fixup",
    ]


class Postgres(Server):
    PROGRAM = "postgres"
    _STOP_SIGNAL = signal.SIGINT  # SIGTERM would wait for every client to leave.

    @property
    def url(self) -> str:
        return self._url("postgres")

    def environment(self) -> dict[str, str]:
        return {"ASPECTKG_DATABASE_URL": self.url}

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"graph_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgresql://aspectkg:{self.password}@{HOST}:{self.port}/{database}"

    def _prepare(self) -> list[str]:
        postgres, data = Path(program(self.PROGRAM)).resolve(), self.folder / "data"
        if not data.exists():
            self._initialise(postgres.with_name("initdb")).rename(data)
        return [
            *_without_root(),
            *(str(postgres), "-D", str(data), "-h", HOST, "-p", str(self.port)),
            "--unix_socket_directories=",
        ]

    def _initialise(self, initdb: Path) -> Path:
        staging = self.folder / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(mode=0o700)
        if not os.geteuid():
            os.chown(staging, _NOBODY, _NOBODY)
        command = [
            *_without_root(),
            *(str(initdb), f"--pgdata={staging}", "--no-sync", "--username=aspectkg"),
            *("--auth=scram-sha-256", f"--pwfile={self._write_private('password', self.password)}"),
            # Sorts by language, as most servers do, so that tests meet that order.
            *("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"),
        ]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise self._failure(done.stderr)
        return staging

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url, connect_timeout=2):
            return True
        return False


class Seaweed(Server):
    """An S3 server. Only its S3 port asks for the key; its inner ports are open on loopback.

    It holds writes back until 15 seconds after its start, but for the first that it ever gets.
    """

    PROGRAM = "weed"
    BUCKET = "aspectkg"
    _PARTS = ("s3", "filer", "master", "volume")
    _PORTS = 2 * len(_PARTS)

    @property
    def url(self) -> str:
        return f"s3://{self.BUCKET}/graph"

    def environment(self) -> dict[str, str]:
        return {
            "ASPECTKG_BLOB_URL": self.url,
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "aspectkg",
            "AWS_SECRET_ACCESS_KEY": self.password,
        }

    def new_prefix(self) -> str:
        """The URL of an empty store."""
        return f"s3://{self.BUCKET}/{secrets.token_hex(6)}"

    def stop(self) -> None:
        # Asked to stop, it can wait 30 seconds for its own parts. What it has accepted is written.
        self.kill()
        # It has no setting for where these go, and leaves them behind.
        for part, port in zip(self._PARTS, self._ports[len(self._PARTS) :], strict=True):
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def _prepare(self) -> list[str]:
        # Not Admin, for whom a write to a mistyped bucket would create it.
        identity = {
            "name": "aspectkg",
            "credentials": [{"accessKey": "aspectkg", "secretKey": self.password}],
            "actions": ["Read", "Write", "List"],
        }
        keys = self._write_private("s3.json", json.dumps({"identities": [identity]}))
        flags = [f"{part}.port{kind}" for kind in ("", ".grpc") for part in self._PARTS]
        # Resuming an election would take 15 seconds. The volumes tell it all that it needs.
        shutil.rmtree(self.folder / "data" / f"m{self._ports[2]}", ignore_errors=True)
        (self.folder / "data").mkdir(exist_ok=True)
        return [
            *(program(self.PROGRAM), "-logtostderr", "server", "-dir=data"),
            *(f"-ip={HOST}", f"-ip.bind={HOST}", f"-s3.ip.bind={HOST}"),
            *(f"-{flag}={port}" for flag, port in zip(flags, self._ports, strict=True)),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024"),
            *("-volume.max=1000", "-volume.preStopSeconds=0", "-volume.minFreeSpace=100MiB"),
            *("-filer", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *("-s3", f"-s3.config={keys}", "-s3.iam=false", "-s3.port.iceberg=0"),
        ]

    def _answers(self) -> bool:
        """Also makes the bucket, which is a folder of the filer's."""
        s3, filer, master = (f"http://{HOST}:{port}" for port in self._ports[:3])
        with suppress(httpx.HTTPError), httpx.Client(trust_env=False) as client:
            client.get(f"{s3}/status").raise_for_status()
            has_volumes = client.get(f"{master}/dir/status").json()["Topology"]["Max"] > 0
            made = client.post(f"{filer}/buckets/{self.BUCKET}/")
            return has_volumes and made.status_code in (201, 409)
        return False
