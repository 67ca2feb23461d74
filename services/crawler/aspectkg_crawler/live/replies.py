"""Reading JSON in which any field may be absent or of another type."""

import json
from typing import Any

from aspectkg_crawler.problems import printable
from aspectkg_crawler.web import Reply

Json = dict[str, Any]


def json_object(reply: Reply, *expected: str) -> Json:
    """Raises `ValueError`, and so has the request made again, if no expected key is there."""
    body = json.loads(reply.content)
    if not isinstance(body, dict) or body.keys().isdisjoint(expected):
        raise ValueError(f"The answer has no '{expected[0]}'.")
    return body


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    return printable(str(found)) if isinstance(found, str | int | float) else ""


def number(value: object, *keys: str) -> int:
    found = dig(value, *keys)
    return found if isinstance(found, int) else 0


def objects(value: object, *keys: str) -> list[Json]:
    """The objects in a list, or in a map by id, which is how older wikis write a list."""
    found = dig(value, *keys)
    members = list(found.values()) if isinstance(found, dict) else found
    return [item for item in members if isinstance(item, dict)] if isinstance(members, list) else []


def flag(value: object, *keys: str) -> bool:
    """MediaWiki writes a set flag as `true` or as an empty string."""
    return dig(value, *keys) not in (None, False)
