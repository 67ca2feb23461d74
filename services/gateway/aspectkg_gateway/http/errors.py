"""The one table of statuses, and the one shape of errors."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from aspectkg import errors
from aspectkg.errors import AspectKGError, ErrorInfo
from aspectkg.linking import Failure

_STATUS = {
    errors.InvalidInputError.code: 422,
    errors.UnreadableImageError.code: 422,
    errors.AmbiguousNameError.code: 409,
    errors.IncompatibleGraphError.code: 409,
    errors.TooLargeError.code: 413,
    errors.NotFoundError.code: 404,
    errors.ForbiddenError.code: 403,
    errors.ModelError.code: 503,
    errors.UnavailableError.code: 503,
}


def error_response(error: ErrorInfo, status: int | None = None) -> Response:
    body = Failure(error=error).model_dump_json()
    return Response(body, status or _STATUS.get(error.code, 500), media_type="application/json")


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(AspectKGError)
    async def ours(_: Request, error: AspectKGError) -> Response:
        return error_response(error.info)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return error_response(errors.InvalidInputError.of_fields(error.errors()).info)

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        kinds = {404: errors.NotFoundError, 413: errors.TooLargeError}
        kind = kinds.get(error.status_code, errors.InvalidInputError)
        response = error_response(kind(error.detail).info, error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> Response:
        return error_response(AspectKGError("The server failed; its log has the cause.").info)
