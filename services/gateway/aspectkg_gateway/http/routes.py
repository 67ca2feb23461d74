"""The routes under /v1. Each hands its arguments to the graph and adds nothing of its own."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from aspectkg.curating import Assignment, CorrectionPage
from aspectkg.domain import (
    AspectDetail,
    AspectList,
    Decision,
    EntityDetail,
    EntityPage,
    Image,
    ImagePage,
    Removal,
    Stats,
    Takedown,
)
from aspectkg.eal_dataset import Example
from aspectkg.graph import PAGE_SIZE, THUMBNAIL_SIZE, Graph
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.jobs import Job, JobItemPage, JobPage, JobRequest
from aspectkg.linking import (
    AnnotateRequest,
    Annotation,
    Failure,
    Linking,
    LinkRequest,
    Ranking,
    answer_valid,
)
from aspectkg.rest.wire import (
    AssignRequest,
    Batch,
    EmbedRequest,
    EmbedResponse,
    EntityQuery,
    ImageQuery,
    MoveRequest,
    Results,
    ReviewRequest,
    SearchOptions,
    TextSearch,
    Uploaded,
)
from aspectkg_gateway.http.guard import READ_ONLY


async def _graph(request: Request) -> Graph:
    request.app.state.on_request()
    graph: Graph = request.app.state.graph
    return graph


Served = Annotated[Graph, Depends(_graph)]


def _binary(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


_BINARY = _binary("image/*")
# An id is a hash of the bytes, so they never change. An SVG must not run as a page.
_PICTURE_HEADERS = {
    "Cache-Control": "private, max-age=86400, immutable",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
    "X-Content-Type-Options": "nosniff",
}

# This only describes the key. The guard checks it, before any body is read.
_KEY = HTTPBearer(
    scheme_name="key",
    description="From `aspectkg keys add`, if the server has keys.",
    auto_error=False,
)

router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(_KEY)],
    responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
)


@router.get("/entities")
def entities(graph: Served, options: Annotated[EntityQuery, Query()]) -> EntityPage:
    return graph.entities(**options.model_dump())


@router.get("/entity")
def entity(graph: Served, entity: str) -> EntityDetail:
    return graph.entity(entity)


@router.delete("/entity")
def remove(graph: Served, entity: str) -> Removal:
    return graph.remove(entity)


@router.get("/aspects")
def aspects(graph: Served, entity: str) -> AspectList:
    return graph.aspects(entity)


@router.get("/aspect")
def aspect(graph: Served, entity: str, aspect: str) -> AspectDetail:
    return graph.aspect(entity, aspect)


@router.get("/images")
def images(graph: Served, options: Annotated[ImageQuery, Query()]) -> ImagePage:
    return graph.images(**options.model_dump())


@router.get("/images/{image_id}")
def image(graph: Served, image_id: str) -> Image:
    return graph.image(image_id)


@router.delete("/images/{image_id}")
def remove_image(graph: Served, image_id: str) -> Takedown:
    return graph.remove_image(image_id)


@router.get("/images/{image_id}/content", response_class=Response, responses={200: _BINARY})
def image_bytes(graph: Served, image_id: str) -> Response:
    media_type = graph.image(image_id).media_type
    return Response(graph.image_bytes(image_id), media_type=media_type, headers=_PICTURE_HEADERS)


@router.get("/images/{image_id}/thumbnail", response_class=Response, responses={200: _BINARY})
def thumbnail(graph: Served, image_id: str, size: int = THUMBNAIL_SIZE) -> Response:
    jpeg = graph.thumbnail(image_id, size)
    return Response(jpeg, media_type="image/jpeg", headers=_PICTURE_HEADERS)


@router.get("/search")
def search(graph: Served, options: Annotated[TextSearch, Query()]) -> ImagePage:
    return graph.search(**options.model_dump())


@router.post("/search", openapi_extra=READ_ONLY)
def search_long_text(graph: Served, options: TextSearch) -> ImagePage:
    return graph.search(**options.model_dump())


@router.post(
    "/search/image", openapi_extra=READ_ONLY | {"requestBody": _BINARY | {"required": True}}
)
async def search_by_image(
    graph: Served, request: Request, options: Annotated[SearchOptions, Query()]
) -> ImagePage:
    return await run_in_threadpool(graph.search, image=await request.body(), **options.model_dump())


@router.post("/link", openapi_extra=READ_ONLY)
def link(graph: Served, request: LinkRequest) -> Linking[Image]:
    return graph.link(**request.model_dump())


@router.post("/link/batch", openapi_extra=READ_ONLY)
def link_many(graph: Served, batch: Batch[LinkRequest]) -> Results[Linking[Image]]:
    return Results[Linking[Image]](results=answer_valid(batch.requests, graph.link_many))


@router.post("/annotate", openapi_extra=READ_ONLY)
def annotate(graph: Served, request: AnnotateRequest) -> Annotation[Image]:
    return graph.annotate(**request.model_dump())


@router.post("/annotate/batch", openapi_extra=READ_ONLY)
def annotate_many(graph: Served, batch: Batch[AnnotateRequest]) -> Results[Annotation[Image]]:
    return Results[Annotation[Image]](results=answer_valid(batch.requests, graph.annotate_many))


@router.post("/rank", openapi_extra=READ_ONLY)
def rank(graph: Served, batch: Batch[Example]) -> Results[Ranking]:
    return Results[Ranking](results=answer_valid(batch.requests, graph.rank))


@router.post("/embed", openapi_extra=READ_ONLY)
def embed(graph: Served, request: EmbedRequest) -> EmbedResponse:
    result = graph.embed(request.images)
    return EmbedResponse(outcomes=result.outcomes, vectors=result.vectors.tolist())


@router.post("/review")
def review(graph: Served, request: ReviewRequest) -> Decision:
    return graph.review(**request.model_dump())


@router.post("/move")
def move(graph: Served, request: MoveRequest) -> Decision:
    return graph.move(**request.model_dump())


@router.get("/corrections")
def corrections(
    graph: Served, entity: str | None = None, limit: int = PAGE_SIZE, offset: int = 0
) -> CorrectionPage:
    return graph.corrections(entity, limit=limit, offset=offset)


@router.post("/assign", openapi_extra=READ_ONLY)
def assign(graph: Served, request: AssignRequest) -> Results[Assignment]:
    return Results[Assignment](results=graph.assign(**request.model_dump()))


@router.post("/jobs", status_code=202)
def submit(graph: Served, http: Request, request: JobRequest) -> Job:
    """A job that names files on the server needs the token from the graph's folder."""
    http.state.caller.require_may_submit(request)
    return graph.submit(request)


@router.post("/jobs/{job_id}/retry", status_code=202)
def retry(graph: Served, job_id: str) -> Job:
    return graph.submit_retry(job_id)


@router.post("/uploads", status_code=201, openapi_extra={"requestBody": _binary("*/*")})
async def upload(graph: Served, request: Request, name: str) -> Uploaded:
    return Uploaded(upload=await run_in_threadpool(graph.upload, name, await request.body()))


@router.post("/estimate")
def estimate(graph: Served, request: WebRequest) -> Estimate:
    return graph.estimate(request)


@router.get("/stats")
def stats(graph: Served) -> Stats:
    return graph.stats()


@router.get("/jobs")
def jobs(graph: Served, limit: int = PAGE_SIZE, offset: int = 0) -> JobPage:
    return graph.jobs(limit=limit, offset=offset)


@router.get("/jobs/{job_id}")
def job(graph: Served, job_id: str) -> Job:
    return graph.job(job_id)


@router.get("/jobs/{job_id}/items")
def job_items(graph: Served, job_id: str, limit: int = PAGE_SIZE, offset: int = 0) -> JobItemPage:
    return graph.job_items(job_id, limit=limit, offset=offset)


@router.post("/jobs/{job_id}/cancel")
def cancel(graph: Served, job_id: str) -> Job:
    return graph.cancel(job_id)
