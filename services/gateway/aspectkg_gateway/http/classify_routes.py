"""The route that classifies records which are not stored."""

from fastapi import APIRouter

from aspectkg.rest.classifying import ClassifyRequest, ClassifyResponse
from aspectkg_gateway.http import routes
from aspectkg_gateway.http.guard import READ_ONLY
from aspectkg_gateway.http.routes import Served

router = APIRouter(
    prefix=routes.router.prefix,
    dependencies=routes.router.dependencies,
    responses=routes.router.responses,
)


@router.post("/classify", openapi_extra=READ_ONLY)
def classify(graph: Served, request: ClassifyRequest) -> ClassifyResponse:
    return ClassifyResponse(results=graph.classify_batch(request.scheme, request.records))
