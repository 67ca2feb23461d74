"""Openverse, SearXNG, and the third-party host to which their results point."""

from tests.fake_web.files import matches
from tests.fake_web.messages import HTML, Reply, as_json, not_found
from tests.fake_web.pictures import pattern

TOKEN = "fake-access-token"
ROBOTS = b"User-agent: *\nDisallow: /private/\n"
URL_FIELDS = ("url", "thumbnail", "detail_url", "related_url", "img_src", "thumbnail_src")
ICON = b'<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24"><circle r="9"/></svg>'


def found(world, results, query, safe):
    host = world.urls["third_party"]
    return [
        result | {key: host + result[key] for key in URL_FIELDS if is_path(result.get(key))}
        for result in results
        if world.recorded_results or matches(query, result["title"])
        if not (safe and result.get("img_src", result["url"]).endswith("/mature.jpg"))
    ]


def is_path(url):
    return bool(url) and url.startswith("/")


def openverse(world, request):
    params = request.params
    if request.path == "/v1/auth_tokens/token/":
        if request.method != "POST" or params.get("grant_type") != "client_credentials":
            return as_json({"error": "unsupported_grant_type"}, 400)
        if not (params.get("client_id") and params.get("client_secret")):
            return as_json({"error": "invalid_client"}, 401)
        return as_json({"access_token": TOKEN, "expires_in": 36000, "token_type": "Bearer"})
    if request.path != "/v1/images/":
        return not_found()
    token = request.headers.get("Authorization")
    if token not in (None, f"Bearer {TOKEN}"):
        return as_json({"detail": "Incorrect authentication credentials."}, 401)
    size, page = int(params.get("page_size", 20)), int(params.get("page", 1))
    if size > (50 if token else 20) or size * page > 240:
        return as_json({"detail": "page_size or pagination depth is too large."}, 401)
    unsafe = params.get("mature", "").lower() == "true"
    results = found(world, world.openverse, params.get("q", ""), not unsafe)
    body = {"result_count": len(results), "page_count": -(-len(results) // size), "page": page}
    return as_json(body | {"page_size": size, "results": results[size * (page - 1) : size * page]})


def searxng(world, request):
    params = request.params
    if request.path != "/search":
        return not_found()
    if params.get("format") != "json":
        return Reply(b"<!DOCTYPE html><title>SearXNG</title>", kind=HTML)
    if not params.get("q"):
        return as_json({"error": "No query"}, 400)
    results = []
    if "images" in params.get("categories", "") and params.get("pageno", "1") == "1":
        results = found(world, world.searxng, params["q"], params.get("safesearch", "0") != "0")
    empty = ("answers", "corrections", "infoboxes", "suggestions", "unresponsive_engines")
    return as_json({"query": params["q"], "results": results} | {name: [] for name in empty})


def third_party(request):
    if request.path == "/robots.txt":
        return Reply(ROBOTS)
    if not request.path.startswith("/photos/"):
        return not_found()
    if request.path.endswith(".svg"):
        return Reply(ICON, kind="image/svg+xml")
    headers = {"X-Robots-Tag": "noai"} if request.path == "/photos/noai.jpg" else {}
    return Reply(pattern(request.path), kind="image/jpeg", headers=headers)
