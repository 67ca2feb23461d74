"""AspectKG: entities, their aspects, and the pictures of each."""

import os
from typing import TYPE_CHECKING

from aspectkg.errors import AspectKGError, needs_extra

if TYPE_CHECKING:
    from aspectkg.graph import Graph
    from aspectkg.settings import Settings

__all__ = ["AspectKGError", "open_graph"]

URL_SCHEMES = ("http://", "https://", "grpc://", "grpcs://")

# After each product, NumPy's threads would spin on the cores that the next model pass needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def open_graph(
    target: "str | os.PathLike[str]",
    *,
    create: bool = False,
    settings: "Settings | None" = None,
    api_key: str | None = None,
) -> "Graph":
    """Opens a graph's folder, or connects to a server's URL. Both have the same methods.

    `api_key` takes the place of the setting. A folder needs none.
    """
    from aspectkg.notebook import remember

    if isinstance(target, str) and target.startswith(URL_SCHEMES):
        from pydantic import SecretStr

        from aspectkg.rest.client import Client
        from aspectkg.settings import load_settings

        settings = settings or load_settings()
        if api_key is not None:
            settings = settings.model_copy(update={"api_key": SecretStr(api_key)})
        if target.startswith("http"):
            return remember(Client(target, settings=settings))
        with needs_extra("grpc"):
            from aspectkg.rpc.graph import connect
        return remember(connect(target, settings))

    from aspectkg_cli.wiring import open_folder

    return remember(open_folder(target, create=create, settings=settings))
