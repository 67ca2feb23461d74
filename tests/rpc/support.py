from contextlib import closing, contextmanager

from aspectkg.rpc import inside
from aspectkg.rpc.clients import Remote
from aspectkg.settings import Settings

ROLES = ("crawler", "embedding", "retrieval", "kg", "eal")


def remote_at(address, patience=0, **settings):
    return Remote(Settings(**{f"{role}_address": address for role in ROLES}, **settings), patience)


@contextmanager
def listening(services, port=0, **settings):
    settings = Settings(**settings)
    server = inside.create_server(services, settings)
    server.port = server.start("127.0.0.1", port, settings if settings.service_tls else None)
    try:
        yield server
    finally:
        server.stop().wait()


@contextmanager
def served(services, **settings):
    """Clients of these services, which a real gRPC server in this process carries."""
    with (
        listening(services, **settings) as server,
        closing(remote_at(f"127.0.0.1:{server.port}", **settings)) as remote,
    ):
        yield remote
