"""Requests and replies, apart from how they travel."""

import json
from dataclasses import dataclass, field

HTML = "text/html; charset=utf-8"


@dataclass(eq=False)
class Request:
    host: str
    service: str
    method: str
    path: str
    params: dict
    headers: object
    connection: object


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    kind: str = "text/plain; charset=utf-8"
    headers: dict = field(default_factory=dict)
    fault: str = ""
    """`truncation` or `stall`: only half of the body is sent."""


def as_json(value, status=200, kind="application/json; charset=utf-8", headers=None):
    return Reply(json.dumps(value).encode(), status, kind, headers or {})


def not_found():
    return Reply(b"<!DOCTYPE html><title>Not Found</title>", 404, HTML)


def too_many(seconds):
    return Reply(b"You are making too many requests.", 429, headers={"Retry-After": str(seconds)})


class ApiError(Exception):
    """The Action API reports errors with status 200."""

    def reply(self, **headers):
        code, info = self.args
        body = {"error": {"code": code, "info": info}, "servedby": "mw-api"}
        return as_json(body, headers={"MediaWiki-API-Error": code, **headers})


def values(params, name, default="", limit=50):
    text = params.get(name, default)
    found = text[1:].split("\x1f") if text.startswith("\x1f") else text.split("|")
    if len(found) > limit:
        info = f'Too many values supplied for parameter "{name}". The limit is {limit}.'
        raise ApiError("toomanyvalues", info)
    return list(dict.fromkeys(found)) if text else []


def integer(params, name, default, most=500):
    text = params.get(name, str(default))
    if text != "max" and not text.isdecimal():
        raise ApiError("badinteger", f'Invalid value "{text}" for integer parameter "{name}".')
    return most if text == "max" else min(int(text), most)
