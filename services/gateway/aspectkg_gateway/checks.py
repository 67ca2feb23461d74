"""What a caller's arguments must satisfy."""

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.graph import MAX_PAGE_SIZE

MAX_NAME_CHARS = 2000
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
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInputError(f"The {name} is not valid Unicode.") from None
    return text
