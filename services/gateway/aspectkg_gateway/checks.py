"""What a caller's arguments must satisfy."""

import json

from pydantic import BaseModel

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.graph import MAX_PAGE_SIZE
from aspectkg.harvesting import WebRequest

MAX_NAME_CHARS = 2000
MAX_COUNT = 2**31 - 1
_MAX_OFFSET = 2**31


def require_range(name: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise InvalidInputError(f"The {name} must be from {lowest} to {highest}, not {value}.")


def require_page(limit: int, offset: int) -> None:
    require_range("limit", limit, 1, MAX_PAGE_SIZE)
    require_range("offset", offset, 0, _MAX_OFFSET)


def require_text(name: str, text: str, longest: int = MAX_NAME_CHARS) -> str:
    if len(text) > longest:
        raise TooLargeError(f"The {name} has {len(text):,} characters; the limit is {longest:,}.")
    if not text.strip():
        raise InvalidInputError(f"The {name} is empty.")
    return require_unicode(name, text)


def require_unicode(name: str, text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInputError(f"The {name} is not valid Unicode.") from None
    return text


def require_encodable(name: str, value: BaseModel) -> None:
    # pydantic's own JSON lets a bad key of a dict through.
    require_unicode(name, json.dumps(value.model_dump(), ensure_ascii=False))


def require_web(request: WebRequest) -> None:
    require_range("number of queries per aspect", request.queries_per_aspect, 1, MAX_COUNT)
    require_encodable("request for the web", request)
