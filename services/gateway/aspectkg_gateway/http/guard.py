"""What every request must pass before it reaches a route."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectkg.client import LOOPBACK_HOSTS
from aspectkg.errors import AspectKGError, ForbiddenError, TooLargeError
from aspectkg_gateway.http.errors import error_response


def _is_local(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        named_loopback = urlsplit(f"//{host}").hostname in LOOPBACK_HOSTS
    except ValueError:
        return False
    return named_loopback and headers.get("origin") in (None, f"http://{host}")


class Guard:
    """Caps the body, and keeps web pages out: a browser would carry their requests to loopback."""

    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self._app = app
        self._limit = max_body_bytes
        self._too_large = f"A request's body may have at most {max_body_bytes:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope))):
            return await error_response(refusal.info)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._limit:
                raise HTTPException(413, self._too_large)
            return message

        return await self._app(scope, counted, send)

    def _refusal(self, headers: Headers) -> AspectKGError | None:
        if not _is_local(headers):
            return ForbiddenError("This server answers only to a loopback Host and its own Origin.")
        if int(headers.get("content-length", 0)) > self._limit:
            return TooLargeError(self._too_large)
        return None
