"""A graph behind a gateway's gRPC port."""

from collections.abc import Callable
from typing import Any

from aspectkg.graph import Graph
from aspectkg.jobs import JobRequest
from aspectkg.rpc import contracts
from aspectkg.rpc.calling import Connection, Stub
from aspectkg.settings import Settings
from aspectkg.uploads import send_files

_RATE_LIMIT_PATIENCE = 5


class _Connected(Graph):
    def __init__(self, connection: Connection) -> None:
        self.stub = Stub(contracts.GRAPH, connection)

    def _with_files(self, request: JobRequest) -> JobRequest:
        return send_files(self, request)

    def close(self) -> None:
        self.stub.connection.close()


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self.stub.invoke(name, *args, **kwargs)


_GrpcClient = type(
    "GrpcClient",
    (_Connected,),
    {name: _forwarding(name) for name in _Connected.__abstractmethods__},
)


def connect(url: str, settings: Settings) -> Graph:
    scheme, _, address = url.rstrip("/").partition("://")
    connection = Connection(
        url,
        address,
        settings,
        secret=settings.api_key.get_secret_value(),
        tls=scheme == "grpcs",
        most_bytes=contracts.most_message_bytes(settings),
        overload_patience=_RATE_LIMIT_PATIENCE,
    )
    graph: Graph = _GrpcClient(connection)
    return graph
