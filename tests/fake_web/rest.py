"""Page HTML from the REST API."""

import re
from urllib.parse import unquote

from tests.fake_web.messages import HTML, Reply, as_json, not_found
from tests.fake_web.world import MEDIA, REVISION, in_url, normalise

PROFILE = 'profile="https://www.mediawiki.org/wiki/Specs/HTML/2.8.0"'


def render(world, page):
    return page.html.replace(MEDIA, world.urls["media"]).replace(REVISION, str(page.revision))


def answer(world, request, language):
    route = re.fullmatch(r"(/[^/]+/w/rest\.php/v1/page/)([^/]+)/html", request.path)
    if not route:
        return not_found()
    given = unquote(route[2])
    title = normalise(given)
    page, target = world.pages.get((language, title)), world.redirects.get((language, title))
    if not page and not target:
        error = {"errorKey": "rest-nonexistent-title", "httpCode": 404, "httpReason": "Not Found"}
        return as_json(error, 404)
    if given != title.replace(" ", "_"):
        return Reply(status=301, headers={"Location": f"{route[1]}{in_url(title, '')}/html"})
    if target:
        location = f"{route[1]}{in_url(target, '')}/html?redirect=no"
        return Reply(status=307, headers={"Location": location})
    headers = {"ETag": f'W/"{page.revision}/0/view/html"', "Content-Language": language}
    return Reply(render(world, page).encode(), kind=f"{HTML}; {PROFILE}", headers=headers)
