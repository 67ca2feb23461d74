"""The routes that compare images."""

from fastapi import APIRouter

from aspectkg.rest.similarity import PairRequest, PropertiesRequest, SignaturesRequest
from aspectkg.rest.wire import EmbedResponse
from aspectkg.similarity import SIMILAR_IMAGES, Comparison, PropertyCounts, SimilarPage
from aspectkg_gateway.http import routes
from aspectkg_gateway.http.guard import READ_ONLY
from aspectkg_gateway.http.routes import Served

router = APIRouter(
    prefix=routes.router.prefix,
    dependencies=routes.router.dependencies,
    responses=routes.router.responses,
)


@router.post("/similarity", openapi_extra=READ_ONLY)
def similarity(graph: Served, request: PairRequest) -> Comparison:
    return graph.similarity(**request.model_dump())


@router.post("/similarity/signatures", openapi_extra=READ_ONLY)
def signatures(graph: Served, request: SignaturesRequest) -> EmbedResponse:
    result = graph.signatures(**request.model_dump())
    return EmbedResponse(outcomes=result.outcomes, vectors=result.vectors.tolist())


@router.post("/similarity/properties")
def fetch_properties(graph: Served, request: PropertiesRequest) -> PropertyCounts:
    return graph.fetch_properties(request.contact)


@router.get("/similar")
def similar(
    graph: Served, image_id: str, limit: int = SIMILAR_IMAGES, offset: int = 0
) -> SimilarPage:
    return graph.similar(image_id, limit=limit, offset=offset)
