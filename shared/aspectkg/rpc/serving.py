"""Serving interfaces over gRPC, with reflection, health, metrics and draining."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from aspectkg import context
from aspectkg.errors import (
    UNEXPECTED,
    AspectKGError,
    ErrorInfo,
    InvalidInputError,
    UnavailableError,
)
from aspectkg.linking import answer_valid
from aspectkg.metrics import count_request
from aspectkg.rpc.contracts import BULK_HEADER, ERROR_TRAILER, MOST_METADATA_BYTES, Contract
from aspectkg.rpc.methods import Method, methods_of
from aspectkg.settings import Settings

logger = logging.getLogger(__name__)

Headers = Mapping[str, str]
Review = Callable[[Mapping[str, Any]], None]
Admit = Callable[[Method, Headers], AbstractContextManager[Review | None]]
"""Lets a call in, or raises. It may give a function that then looks at the call's arguments."""

DRAIN_SECONDS = 20
# Threads beyond those that `Admit` lets work, so that refusals and probes never wait.
_SPARE_THREADS = 16
_LONGEST_MESSAGE = 4000
_NO_DEADLINE = 10**9
_OPTIONS = {
    "grpc.so_reuseport": 0,
    "grpc.max_metadata_size": MOST_METADATA_BYTES,
    # Callers see a new replica only when they connect again. Calls under way go on.
    "grpc.max_connection_age_ms": 60_000,
    "grpc.http2.min_ping_interval_without_data_ms": 10_000,
}


class Server:
    """It reports itself not serving until `set_ready`."""

    def __init__(
        self,
        services: Mapping[Contract, object],
        admit: Admit,
        *,
        threads: int,
        most_bytes: int,
        longest: float | None = None,
    ) -> None:
        """A public server gives `longest`, which caps its callers' deadlines."""
        self._admit = admit
        self._longest = longest
        self._server = grpc.server(
            ThreadPoolExecutor(threads + _SPARE_THREADS, "aspectkg-grpc"),
            options=[*_OPTIONS.items(), ("grpc.max_receive_message_length", most_bytes)],
            maximum_concurrent_rpcs=16 * (threads + _SPARE_THREADS),
        )
        self._names = ["", *(contract.service.full_name for contract in services)]
        for contract, service in services.items():
            handlers = {m.rpc_name: self._handler(m, service) for m in methods_of(*contract)}
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(contract.service.full_name, handlers)]
            )
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        described = [*self._names[1:], health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(described, self._server)
        self.set_ready(False)

    def start(self, host: str, port: int, tls: Settings | None = None) -> int:
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            if tls:
                pair = (_read(tls, "tls_key"), _read(tls, "tls_certificate"))
                port = self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise UnavailableError(f"Can't listen on {address}.") from None
        self._server.start()
        return port

    def set_ready(self, ready: bool) -> None:
        states = health_pb2.HealthCheckResponse
        for name in self._names:
            self._health.set(name, states.SERVING if ready else states.NOT_SERVING)

    def stop(self) -> threading.Event:
        """Takes no more calls, and gives those under way time to end."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(DRAIN_SECONDS)

    def _handler(self, method: Method, service: object) -> "grpc.RpcMethodHandler[bytes, bytes]":
        def answer(data: bytes, review: Review | None) -> Any:
            arguments = method.read_request(data, public=bool(self._longest))
            if review:
                review(arguments)
            if method.takes_batch:
                return answer_valid(*arguments.values(), getattr(service, method.name))  # type: ignore[call-arg]
            return method.call(service, arguments)

        def unary(data: bytes, call: grpc.ServicerContext) -> bytes:
            with self._handling(method, call) as review:
                return method.write_response(answer(data, review))

        def stream(data: bytes, call: grpc.ServicerContext) -> Iterator[bytes]:
            with self._handling(method, call) as review:
                items = answer(data, review)
                try:
                    yield from method.write_stream(items)
                finally:
                    if isinstance(items, Generator):
                        items.close()

        def read_once_admitted(requests: Iterator[bytes], call: grpc.ServicerContext) -> bytes:
            with self._handling(method, call) as review:
                return method.write_response(answer(next(requests, b""), review))

        # To the caller it is a unary call, but gRPC then leaves a refused request's body unread.
        if self._longest and not method.streams:
            return grpc.stream_unary_rpc_method_handler(read_once_admitted)
        if method.streams:
            return grpc.unary_stream_rpc_method_handler(stream)
        return grpc.unary_unary_rpc_method_handler(unary)

    @contextmanager
    def _handling(self, method: Method, call: grpc.ServicerContext) -> Iterator[Review | None]:
        headers = {k: v for k, v in call.invocation_metadata() if isinstance(v, str)}
        timeout = min(call.time_remaining(), self._longest or _NO_DEADLINE)
        began, failure = time.perf_counter(), None
        with context.handling(
            headers.get(context.REQUEST_ID_HEADER, ""),
            timeout if timeout < _NO_DEADLINE else None,
            bulk=BULK_HEADER in headers,
        ) as request:
            trailers: list[tuple[str, str | bytes]] = [(context.REQUEST_ID_HEADER, request.id)]
            if not call.add_callback(request.abandoned.set):
                request.abandoned.set()
            try:
                call.set_trailing_metadata(tuple(trailers))
                with self._admit(method, headers) as review:
                    yield review
            except AspectKGError as error:
                failure = error
                if error.statuses.http >= 500:
                    logger.warning("%s", error, extra={"method": method.rpc_name})
            except grpc.RpcError:
                failure = InvalidInputError("The request did not arrive whole.")
            except Exception:
                logger.exception("A call failed", extra={"method": method.rpc_name})
                failure = UNEXPECTED.to_exception()
            finally:
                code = failure.code if failure else "ok"
                count_request("grpc", method.label, code, time.perf_counter() - began)
            if failure:
                info = _shortened(failure.info)
                trailers.append((ERROR_TRAILER, info.model_dump_json().encode()))
                call.set_trailing_metadata(tuple(trailers))
                call.abort(grpc.StatusCode[failure.statuses.grpc], info.message)


def _read(settings: Settings, name: str) -> bytes:
    return Path(settings.require(name)).read_bytes()


def _shortened(error: ErrorInfo) -> ErrorInfo:
    """An error travels in the trailers, which have little room."""
    message = error.message[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    return ErrorInfo(code=error.code, message=message, candidates=error.candidates[:20])
