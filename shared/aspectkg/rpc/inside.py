"""What one service of a cluster demands of another that calls it."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from aspectkg.errors import IncompatibleGraphError, OverloadedError, UnavailableError
from aspectkg.names import hashed
from aspectkg.rpc import contracts
from aspectkg.rpc.contracts import Contract
from aspectkg.rpc.methods import Method
from aspectkg.rpc.serving import Headers, Server
from aspectkg.settings import Settings

_CALLS_AT_ONCE = 128


def create_server(services: Mapping[Contract, object], settings: Settings) -> Server:
    accepted = {hashed(f"Bearer {s.get_secret_value()}") for s in settings.service_secret}
    makes_vectors = contracts.EMBEDDER in services
    models = contracts.models_token(settings.models())
    places = threading.Semaphore(_CALLS_AT_ONCE)

    @contextmanager
    def admit(_: Method, headers: Headers) -> Iterator[None]:
        # Not "unauthenticated", which the gateway would pass on as a fault of its caller's key.
        if accepted and hashed(headers.get("authorization", "")) not in accepted:
            raise UnavailableError("The services do not have the same ASPECTKG_SERVICE_SECRET.")
        if makes_vectors and headers.get(contracts.MODELS_HEADER, models) != models:
            raise IncompatibleGraphError(
                f"The embedding service has the models {' and '.join(settings.models().values())}. "
                "Give every service the same ASPECTKG_IMAGE_MODEL and ASPECTKG_TEXT_MODEL."
            )
        if not places.acquire(blocking=False):
            raise OverloadedError("A service has too much to do. Try again shortly.")
        try:
            yield
        finally:
            places.release()

    most_bytes = contracts.most_message_bytes(settings)
    return Server(services, admit, threads=_CALLS_AT_ONCE, most_bytes=most_bytes)
