"""Calling a service: deadlines, retries, balancing, and errors as the exceptions that they were."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import grpc
import orjson
from grpc_health.v1 import health_pb2, health_pb2_grpc
from pydantic.alias_generators import to_pascal

from aspectkg import context
from aspectkg.errors import (
    AspectKGError,
    DeadlineError,
    ErrorInfo,
    OutageError,
    OverloadedError,
    TooLargeError,
    UnavailableError,
)
from aspectkg.rpc.contracts import BULK_HEADER, ERROR_TRAILER, MOST_METADATA_BYTES, Contract
from aspectkg.rpc.methods import Method, method_of
from aspectkg.settings import Settings

logger = logging.getLogger(__name__)

_QUICK_RETRIES = (0.02, 0.1)
_LONGEST_PAUSE = 2
_OPTIONS = {
    "grpc.service_config": orjson.dumps({"loadBalancingConfig": [{"round_robin": {}}]}).decode(),
    "grpc.max_receive_message_length": -1,
    "grpc.max_metadata_size": MOST_METADATA_BYTES,
    # A restarted service must be found in a second or two, not after the default two minutes.
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.dns_min_time_between_resolutions_ms": 2000,
    # A machine that vanishes closes no connection.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.enable_http_proxy": 0,
}


class _NoAnswerError(OutageError):
    """The service itself did not answer, so another replica may."""


class Connection:
    """`address` is a gRPC target. Calls go in turn to all the addresses that it resolves to."""

    def __init__(
        self,
        name: str,
        address: str,
        settings: Settings,
        *,
        secret: str,
        tls: bool,
        most_bytes: int,
        patience: float = 0,
        overload_patience: float = 0,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """With `patience`, a call that is safe to repeat outwaits an outage of so many seconds."""
        self._name = name
        self._last_failure: str | None = None
        self._timeout = settings.request_timeout
        self._most_bytes = most_bytes
        self._patience = patience
        self._overload_patience = max(patience, overload_patience)
        self._headers = [*(headers or {}).items()]
        if secret:
            self._headers.append(("authorization", f"Bearer {secret}"))
        options = list(_OPTIONS.items())
        if tls:
            roots = settings.tls_authority.read_bytes() if settings.tls_authority else None
            self._channel: Any = grpc.secure_channel(
                address, grpc.ssl_channel_credentials(roots), options
            )
        else:
            self._channel = grpc.insecure_channel(address, options)

    def close(self) -> None:
        self._channel.close()

    def require_ready(self) -> None:
        with self._errors():
            health: Any = health_pb2_grpc.HealthStub(self._channel)
            status = health.Check(health_pb2.HealthCheckRequest(), timeout=2).status
        if status != health_pb2.HealthCheckResponse.SERVING:
            raise OutageError(f"{self._name} is not ready.")

    def call(self, method: Method, request: bytes, unhurried: bool) -> Any:
        if len(request) > self._most_bytes:
            raise TooLargeError(f"A request may have at most {self._most_bytes:,} bytes.")
        if method.is_lazy:
            return self._stream(method, request, self._options(True))
        began, failures = time.monotonic(), 0
        while True:
            try:
                if method.streams:
                    return list(self._stream(method, request, self._options(unhurried)))
                return method.read_response(self._unary(method, request, unhurried))
            except OutageError as error:
                pause = self._pause(method, error, failures, time.monotonic() - began)
                if pause is None:
                    raise
            failures += 1
            context.current().abandoned.wait(pause)
            context.current().seconds_left()

    def _unary(self, method: Method, request: bytes, unhurried: bool) -> bytes:
        send = self._channel.unary_unary(method.path)
        with self._errors():
            if not unhurried:
                return bytes(send(request, **self._options(False)))
            pending = send.future(request, **self._options(True))
            try:
                while True:
                    with suppress(grpc.FutureTimeoutError):
                        return bytes(pending.result(timeout=0.5))
                    context.current().seconds_left()
            finally:
                pending.cancel()

    def _pause(
        self, method: Method, error: OutageError, failures: int, waited: float
    ) -> float | None:
        # A call that was refused for load has not run.
        refused = isinstance(error, OverloadedError)
        if not method.repeatable and not refused:
            return None
        patience = self._overload_patience if refused else self._patience
        if waited < patience and context.current().deadline is None:
            if failures == len(_QUICK_RETRIES):
                logger.warning("Waiting for a service: %s", error)
            return min(_QUICK_RETRIES[0] * 3.0 ** min(failures, 9), _LONGEST_PAUSE)
        # Were each service to repeat what the next one refused, the calls would multiply.
        quick = isinstance(error, _NoAnswerError) and failures < len(_QUICK_RETRIES)
        return _QUICK_RETRIES[failures] if quick else None

    def _options(self, unhurried: bool) -> dict[str, Any]:
        request = context.current()
        headers = [*self._headers, (context.REQUEST_ID_HEADER, request.id)]
        return {
            "timeout": request.seconds_left() or (None if unhurried else self._timeout),
            "metadata": [*headers, (BULK_HEADER, "1")] if request.bulk else headers,
        }

    def _stream(self, method: Method, request: bytes, options: dict[str, Any]) -> Iterator[Any]:
        responses = self._channel.unary_stream(method.path)(request, **options)
        try:
            with self._errors():
                yield from method.read_stream(responses)
        finally:
            responses.cancel()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._translate(error) from None

    def _translate(self, error: grpc.RpcError) -> AspectKGError:
        trailers: Any = error.trailing_metadata() or ()
        if reported := dict(trailers).get(ERROR_TRAILER):
            return ErrorInfo.model_validate_json(reported).to_exception()
        match error.code():
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return DeadlineError(f"{self._name} did not answer in time.")
            case grpc.StatusCode.RESOURCE_EXHAUSTED if "larger than" in (error.details() or ""):
                return TooLargeError(f"{self._name} takes no request so large.")
            case grpc.StatusCode.RESOURCE_EXHAUSTED:
                return OverloadedError(f"{self._name} has too much to do.")
            case grpc.StatusCode.UNIMPLEMENTED:
                return UnavailableError(f"{self._name} does not answer as this AspectKG does.")
        # The details name addresses, which are not for the gateway's callers.
        if error.details() != self._last_failure:
            self._last_failure = error.details()
            logger.warning("%s can't be reached: %s", self._name, self._last_failure)
        return _NoAnswerError(f"{self._name} can't be reached.")


class Stub:
    """Has the methods of a contract's interface, each a call over the connection."""

    unhurried: frozenset[str] = frozenset()
    """Methods that take as long as they take, unless the caller's request has a deadline."""

    def __init__(self, contract: Contract, connection: Connection) -> None:
        self._contract = contract
        self.connection = connection

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if to_pascal(name) not in self._contract.service.methods_by_name:
            raise AttributeError(name)
        return partial(self.invoke, name)

    def invoke(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        interface, service = self._contract
        method = method_of(interface, service.methods_by_name[to_pascal(name)])
        request = method.write_request(args, kwargs)
        return self.connection.call(method, request, name in self.unhurried)
