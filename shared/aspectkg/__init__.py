"""AspectKG: entities, their aspects, and the pictures of each."""

import os
from typing import TYPE_CHECKING

from aspectkg.errors import AspectKGError

if TYPE_CHECKING:
    from aspectkg.graph import Graph
    from aspectkg.settings import Settings

__all__ = ["AspectKGError", "open_graph"]


def open_graph(
    target: "str | os.PathLike[str]", *, create: bool = False, settings: "Settings | None" = None
) -> "Graph":
    """Opens a graph's folder, or connects to a server's URL. Both have the same methods."""
    if isinstance(target, str) and target.startswith(("http://", "https://")):
        from aspectkg.client import Client

        return Client(target)

    from aspectkg_cli.wiring import open_folder

    return open_folder(target, create=create, settings=settings)
