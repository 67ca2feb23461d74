"""The routes of collections and their records' values."""

from typing import Annotated

from fastapi import APIRouter, Query

from aspectkg.attributes import Attribute, AttributePage, CollectionList
from aspectkg.rest.attributes import AttributeQuery, AttributeReview
from aspectkg_gateway.http import routes
from aspectkg_gateway.http.routes import Served

router = APIRouter(
    prefix=routes.router.prefix,
    dependencies=routes.router.dependencies,
    responses=routes.router.responses,
)


@router.get("/collections")
def collections(graph: Served) -> CollectionList:
    return graph.collections()


@router.get("/attributes")
def attributes(graph: Served, query: Annotated[AttributeQuery, Query()]) -> AttributePage:
    return graph.attributes(**dict(query))


@router.post("/attributes/review")
def review_attribute(graph: Served, review: AttributeReview) -> Attribute:
    return graph.review_attribute(**dict(review))
