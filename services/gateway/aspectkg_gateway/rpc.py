"""The public API over gRPC, behind the same gate as HTTP."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from aspectkg.graph import Graph
from aspectkg.jobs import JobRequest
from aspectkg.rpc.contracts import GRAPH
from aspectkg.rpc.methods import Method
from aspectkg.rpc.serving import Headers, Review, Server
from aspectkg.settings import Settings
from aspectkg_gateway.access import Gate


def create_server(
    graph: Graph, settings: Settings, gate: Gate, on_request: Callable[[], None]
) -> Server:
    @contextmanager
    def admit(method: Method, headers: Headers) -> Iterator[Review]:
        with gate.admit(headers.get("authorization", ""), writes=not method.reads_only) as caller:

            def review(arguments: Mapping[str, Any]) -> None:
                for argument in arguments.values():
                    if isinstance(argument, JobRequest):
                        caller.require_may_submit(argument)

            on_request()
            yield review

    return Server(
        {GRAPH: graph},
        admit,
        threads=settings.max_concurrent_requests,
        most_bytes=settings.max_request_bytes,
        longest=settings.request_timeout,
    )
