"""What a request ends in, and what a server's answer means."""

import gzip
import io
import re
import time
import zlib
from calendar import timegm
from collections.abc import Iterable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from aspectkg.articles import Reason
from aspectkg.errors import AspectKGError

_PAUSE_AFTER_429 = 60
_PAUSE_AFTER_MAXLAG = 5
_MAXLAG_ERROR = re.compile(rb'\s*\{\s*"errors?"\s*:\s*\[?\s*\{\s*"code"\s*:\s*"maxlag"')


class FetchError(AspectKGError):
    """`reason` is `failed` if it may work later, `missing` for 404 and 410, `refused` by the
    address guard, robots.txt or an opt-out, `too_large`, or else `broken`."""

    code = "unavailable"

    def __init__(self, reason: Reason, message: str = "", status: int | None = None) -> None:
        super().__init__(message or f"The request ended as: {reason}.")
        self.reason: Reason = reason
        self.status = status


@dataclass
class Reply:
    url: str
    """After redirects."""
    status: int
    headers: httpx.Headers
    content: bytes


def status_error(status: int, host: str) -> FetchError:
    reason: Reason = "broken"
    if status in (404, 410):
        reason = "missing"
    elif status in (408, 429) or status >= 500:
        reason = "failed"
    answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
    return FetchError(reason, f"{host} answered {answer}.", status)


def is_lagged(reply: Reply) -> bool:
    """Whether MediaWiki refused the call because its databases lag, which it does with a 200."""
    codes = reply.headers.get_list("mediawiki-api-error", split_commas=True)
    return "maxlag" in codes or bool(_MAXLAG_ERROR.match(reply.content))


def asked_pause(reply: Reply) -> float:
    """The seconds for which a refusal asks all callers to stay away."""
    value = reply.headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    if until := _timestamp(value):
        # By the server's own clock, since ours may differ.
        return max(0, until - (_timestamp(reply.headers.get("date", "")) or time.time()))
    if reply.status == 429:
        return _PAUSE_AFTER_429
    return _PAUSE_AFTER_MAXLAG if is_lagged(reply) else 0


def _timestamp(date: str) -> float | None:
    try:
        return timegm(parsedate_to_datetime(date).utctimetuple())
    except (ValueError, OverflowError):
        return None


def declared_size(headers: httpx.Headers) -> int | None:
    value = headers.get("content-length", "")
    return int(value) if value.isdecimal() else None


def read_body(headers: httpx.Headers, chunks: Iterable[bytes], max_bytes: int, cut: bool) -> bytes:
    """The decoded body. One past `max_bytes` is an error or, with `cut`, ends there."""

    def is_over(size: int) -> bool:
        if size > max_bytes and not cut:
            raise FetchError("too_large", f"It is larger than {max_bytes:,} bytes.")
        return size > max_bytes

    is_over(declared_size(headers) or 0)
    received = io.BytesIO()
    for chunk in chunks:
        received.write(chunk)
        if is_over(received.tell()):
            break
    body = received.getvalue()
    if headers.get("content-encoding", "").lower() in ("gzip", "x-gzip"):
        # httpx's own decoder has no bound on its output and accepts a truncated stream.
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise FetchError("failed", f"The compressed answer is damaged: {error}.") from error
    return body[:max_bytes] if is_over(len(body)) else body
