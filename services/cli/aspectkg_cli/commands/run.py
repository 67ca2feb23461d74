"""`aspectkg run ROLE`."""

import logging
from typing import Annotated, Literal

import typer

from aspectkg.errors import AspectKGError, needs_extra
from aspectkg.settings import load_settings

Role = Literal[
    "gateway",
    "crawler",
    "embedding",
    "retrieval",
    "kg",
    "eal",
    "enrichment",
    "harvest-worker",
    "embedding-worker",
]


def run(
    role: Annotated[Role, typer.Argument(help="Which part of the cluster.")],
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs keys.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The gateway's 8000, or that of a service's address."),
    ] = None,
    grpc_port: Annotated[int, typer.Option(min=0, max=65535, help="The gateway's.")] = 50051,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="For all but the gateway. 0 takes a free one.")
    ] = 0,
) -> None:
    settings = load_settings()
    try:
        with needs_extra("cluster"):
            from aspectkg_cli.cluster import running

            running.run(role, running.Listening(host, port, grpc_port, metrics_port), settings)
    except (AspectKGError, OSError) as error:
        logging.getLogger(__name__).critical("%s", error)
        raise typer.Exit(1) from None
