"""The one shape of errors."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from aspectkg.errors import AspectKGError, InvalidInputError, NotFoundError
from aspectkg.linking import Failure


class BodyRefusedError(HTTPException):
    """Carries an error through FastAPI's reading of a body, which turns any other into a 400."""

    def __init__(self, error: AspectKGError) -> None:
        super().__init__(error.statuses.http)
        self.error = error


def error_response(request: Request, error: AspectKGError, status: int | None = None) -> Response:
    """Also leaves the error in the request's state, for the log and the metrics."""
    info = error.info
    # A message may quote the caller's JSON, which can hold half of a surrogate pair.
    info.message = info.message.encode(errors="replace").decode()
    request.state.error = info
    status = status or error.statuses.http
    response = Response(Failure(error=info).model_dump_json(), status, None, "application/json")
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status == 429:
        response.headers["Retry-After"] = str(request.app.state.gate.retry_after)
    return response


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(AspectKGError)
    async def ours(request: Request, error: AspectKGError) -> Response:
        return error_response(request, error)

    @app.exception_handler(BodyRefusedError)
    async def refused(request: Request, refusal: BodyRefusedError) -> Response:
        return error_response(request, refusal.error)

    @app.exception_handler(ClientDisconnect)
    async def left(request: Request, _: ClientDisconnect) -> Response:
        return error_response(request, InvalidInputError("The body was cut short."))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):  # FastAPI has not parsed it.
            unmarked = InvalidInputError(
                "The body must be JSON, with Content-Type: application/json."
            )
            return error_response(request, unmarked)
        return error_response(request, InvalidInputError.of_fields(error.errors()))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        kind = NotFoundError if error.status_code == 404 else InvalidInputError
        response = error_response(request, kind(error.detail), error.status_code)
        response.headers.update(error.headers or {})
        return response
