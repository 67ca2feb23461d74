"""Bounds on the size of one body, and on the memory that all bodies take together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request
from starlette.types import Message, Receive

from aspectkg import context
from aspectkg.errors import DeadlineError, TooLargeError
from aspectkg_gateway.http.errors import BodyRefusedError

_SMALL_BYTES = 128 * 1024
_LARGEST_AT_ONCE = 3
# Once parsed, `{},` takes thirty times its bytes.
_MOST_JSON_MARKS = 2_000_000


class Bodies:
    """A large body waits for room before more of it is read. Small ones never wait behind it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._free = _LARGEST_AT_ONCE * limit
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def reading(self, request: Request) -> AsyncIterator[Receive]:
        size = int(request.headers.get("content-length", self._limit))
        if size > self._limit:
            raise self._too_large()
        is_upload = request.url.path.endswith("/uploads")
        is_parsed = "json" in request.headers.get("content-type", "").lower() and not is_upload
        received = reserved = marks = 0
        complete = False

        async def receive() -> Message:
            nonlocal received, reserved, marks, complete
            if complete:
                return await request.receive()
            try:
                async with asyncio.timeout(context.current().seconds_left()):
                    message = await request.receive()
                    received += len(chunk := message.get("body", b""))
                    marks += sum(map(chunk.count, b",[{")) if is_parsed else 0
                    if marks > _MOST_JSON_MARKS:
                        raise BodyRefusedError(_too_dense())
                    if received > self._limit:
                        raise BodyRefusedError(self._too_large())
                    if received > _SMALL_BYTES and not reserved:
                        # All at once: bodies that each held a part could wait for each other.
                        await self._reserve(size)
                        reserved = size
            except (TimeoutError, DeadlineError):
                late = DeadlineError("The request ran out of time before its body was read.")
                raise BodyRefusedError(late) from None
            complete = not message.get("more_body")
            return message

        try:
            yield receive
        finally:
            if reserved:
                self._free += reserved
                self._freed.set()

    async def _reserve(self, size: int) -> None:
        async with self._turn:
            while self._free < size:
                self._freed.clear()
                await self._freed.wait()
            self._free -= size

    def _too_large(self) -> TooLargeError:
        return TooLargeError(f"A request's body may have at most {self._limit:,} bytes.")


def _too_dense() -> TooLargeError:
    return TooLargeError(f"A JSON body may have at most {_MOST_JSON_MARKS:,} commas and brackets.")
