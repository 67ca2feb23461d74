"""The web page's files. They hold nothing of the graph, so anyone may fetch them."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from aspectkg_gateway.http.guard import PAGE_FILES

_FILES = StaticFiles(packages=[("aspectkg_gateway", "page")])
# Pictures are fetched with the key and shown as blobs. Trusted types forbid markup from strings.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def home(request: Request) -> Response:
    return await page_file(request, "index.html")


@router.get(PAGE_FILES + "{path:path}")
async def page_file(request: Request, path: str) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
