"""The routes that a page starts from: who is calling, the filters, and the links to review."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from aspectkg.browsing import DOUBTFUL_BELOW, DOUBTS_PER_PAGE, DoubtPage, Facets
from aspectkg_gateway.http import routes
from aspectkg_gateway.http.routes import Served

router = APIRouter(
    prefix=routes.router.prefix,
    dependencies=routes.router.dependencies,
    responses=routes.router.responses,
)


class Rights(BaseModel):
    name: str
    """Of the key that was shown. Empty if the server needs none."""
    may_write: bool


@router.get("/caller")
async def caller(request: Request) -> Rights:
    return Rights.model_validate(request.state.caller, from_attributes=True)


@router.get("/facets")
def facets(graph: Served) -> Facets:
    return graph.facets()


@router.get("/doubts")
def doubts(
    graph: Served,
    entity: str | None = None,
    below: float = DOUBTFUL_BELOW,
    limit: int = DOUBTS_PER_PAGE,
    offset: int = 0,
) -> DoubtPage:
    return graph.doubts(entity, below=below, limit=limit, offset=offset)
