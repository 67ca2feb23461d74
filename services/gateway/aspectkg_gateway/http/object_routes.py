"""The routes of objects in images."""

from fastapi import APIRouter

from aspectkg.objects import (
    IMAGES_PER_EXPORT,
    RELATED_INSTANCES,
    CategoryList,
    Companions,
    ImageObjects,
    ObjectsPage,
    RelatedPage,
    Relation,
)
from aspectkg.rest.objects import DetectRequest, DetectResponse
from aspectkg_gateway.http import routes
from aspectkg_gateway.http.guard import READ_ONLY
from aspectkg_gateway.http.routes import Served

router = APIRouter(
    prefix=routes.router.prefix,
    dependencies=routes.router.dependencies,
    responses=routes.router.responses,
)


@router.post("/detect", openapi_extra=READ_ONLY)
def find_objects(graph: Served, request: DetectRequest) -> DetectResponse:
    return DetectResponse(results=graph.find_objects(request.images, request.min_confidence))


@router.get("/instances")
def instances(graph: Served, image_id: str) -> ImageObjects:
    return graph.instances(image_id)


@router.get("/instances/all")
def all_instances(graph: Served, after: str = "", limit: int = IMAGES_PER_EXPORT) -> ObjectsPage:
    return graph.all_instances(after=after, limit=limit)


@router.get("/instances/related")
def related(
    graph: Served,
    instance_id: str,
    relation: Relation = "appearance",
    limit: int = RELATED_INSTANCES,
    offset: int = 0,
) -> RelatedPage:
    return graph.related(instance_id, relation, limit=limit, offset=offset)


@router.get("/categories")
def categories(graph: Served) -> CategoryList:
    return graph.categories()


@router.get("/companions")
def companions(graph: Served, category: str) -> Companions:
    return graph.companions(category)
