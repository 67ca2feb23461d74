"""The life of one role's process: starting, staying ready, and draining."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass

from aspectkg import logs
from aspectkg.errors import AspectKGError, InvalidInputError, OutageError
from aspectkg.interfaces import Services
from aspectkg.readiness import Readiness
from aspectkg.rpc import inside
from aspectkg.rpc.clients import Remote
from aspectkg.settings import Settings
from aspectkg.tasks import Queue
from aspectkg_cli.cluster import services
from aspectkg_cli.cluster.probes import serve_probes
from aspectkg_cli.cluster.services import Offer
from aspectkg_gateway.access import Gate, is_loopback

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listening:
    host: str
    port: int | None
    grpc_port: int
    metrics_port: int


def run(role: str, where: Listening, settings: Settings) -> None:
    logs.configure(role, settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if role == "gateway":
        _run_gateway(where, settings)
    elif role.endswith("-worker"):
        _run_worker("harvest" if role == "harvest-worker" else "embedding", where, settings)
    else:
        _run_service(role, getattr(services, role), where, settings)


def _run_service(
    role: str,
    offer: Callable[[Settings], AbstractContextManager[Offer]],
    where: Listening,
    settings: Settings,
) -> None:
    if not is_loopback(where.host) and not settings.service_secret:
        raise InvalidInputError(
            f"Listening on {where.host!r}, beyond loopback, needs ASPECTKG_SERVICE_SECRET."
        )
    port = _port_of(role, settings) if where.port is None else where.port
    readiness = Readiness()
    serve_probes(where.host, where.metrics_port, Gate(settings), readiness.is_ready)
    with ExitStack() as stack:
        offered = _when_reachable(lambda: stack.enter_context(offer(settings)))
        logs.configure(role, settings)  # A model's libraries add handlers of their own.
        server = inside.create_server(offered.services, settings)
        port = server.start(where.host, port, settings if settings.service_tls else None)
        stack.callback(lambda: server.stop().wait())
        stack.enter_context(readiness.following(offered.ready, server.set_ready))
        logger.info("Serving", extra={"port": port})
        while True:
            time.sleep(1)  # A signal that another thread receives is handled on waking.
            try:
                offered.alive()
            except AspectKGError as error:
                logger.critical("Exiting, to be started again. %s", error)
                os._exit(1)  # Draining would wait for what hangs.


def _port_of(role: str, settings: Settings) -> int:
    port = getattr(settings, f"{role}_address").rpartition(":")[2]
    if not port.isdecimal():
        raise InvalidInputError(f"ASPECTKG_{role.upper()}_ADDRESS must be host:port.")
    return int(port)


def _when_reachable(start: Callable[[], Offer]) -> Offer:
    """A cluster's parts start in any order."""
    while True:
        try:
            return start()
        except OutageError as error:
            logger.warning("Waiting to start: %s", error)
            time.sleep(1)


def _services(remote: Remote, settings: Settings) -> Services:
    return Services(
        crawler=remote.crawler(),
        embedder=remote.embedder(),
        vectors=remote.vectors(),
        metadata=remote.metadata(),
        jobs=remote.jobs(),
        linker=remote.linker(),
        curation=remote.curation(),
        retriever=remote.retriever(),
        comparer=remote.comparer(),
        detector=remote.detector(),
        instances=remote.instances(),
        object_finder=remote.object_finder(),
        attributes=remote.attributes(),
        record_classifier=remote.record_classifier(),
        blobs=services.open_blobs(settings),
        settings=settings,
    )


def _run_worker(queue: Queue, where: Listening, settings: Settings) -> None:
    from aspectkg_pipeline.broker import Broker
    from aspectkg_pipeline.worker import Worker

    with closing(Remote(settings, settings.outage_patience)) as remote:
        worker = Worker(queue, _services(remote, settings), remote.tasks(), Broker(settings))
        serve_probes(where.host, where.metrics_port, Gate(settings), worker.readiness.is_ready)
        worker.run()


def _run_gateway(where: Listening, settings: Settings) -> None:
    from aspectkg_gateway import serving
    from aspectkg_gateway.application import Application
    from aspectkg_gateway.http.server import listen
    from aspectkg_pipeline.broker import Broker
    from aspectkg_pipeline.queued import QueuedPipeline

    gate, remote = Gate(settings), Remote(settings)
    gate.require_safe(where.host)
    reached = _services(remote, settings)
    pipeline = QueuedPipeline(reached, remote.tasks(), Broker(settings))
    with (
        Application(reached, pipeline, settings, remote.close) as application,
        listen(where.host, 8000 if where.port is None else where.port) as listener,
    ):
        serving.serve(application, settings, gate, listener, where.grpc_port)
