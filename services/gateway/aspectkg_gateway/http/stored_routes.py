"""The routes that hand out stored vectors and text."""

from fastapi import APIRouter

from aspectkg.rest.stored import VectorsRequest, VectorsResponse
from aspectkg.stored import EntityText
from aspectkg_gateway.http import routes
from aspectkg_gateway.http.guard import READ_ONLY
from aspectkg_gateway.http.routes import Served

router = APIRouter(
    prefix=routes.router.prefix,
    dependencies=routes.router.dependencies,
    responses=routes.router.responses,
)


@router.post("/vectors", openapi_extra=READ_ONLY)
def image_vectors(graph: Served, request: VectorsRequest) -> VectorsResponse:
    found = graph.image_vectors(request.image_ids)
    return VectorsResponse(
        model=found.model, image_ids=found.image_ids, vectors=found.vectors.tolist()
    )


@router.get("/sections")
def sections(graph: Served, entity: str) -> EntityText:
    return graph.sections(entity)
