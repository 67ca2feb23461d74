import pytest

from tests.crawler.test_web_support import API, answer, failure, get, web_fixture  # noqa: F401

RULES = b"""\xef\xbb\xbfUser-agent: aspectkg
Disallow: /*.png$
Crawl-delay: 0.01

User-agent: *
Disallow: /
"""


def test_robots_txt_is_read_once_and_before_every_hop(web):
    server = web.serve(
        {"/robots.txt": answer(body=RULES), "/a": answer(), "/b": answer(302, location="/c.png")}
    )
    fetcher = web.fetcher()
    assert get(fetcher, f"{server.url}/a", limits=()) == b"ok"
    assert failure(fetcher, f"{server.url}/b", limits=()).reason == "refused"
    assert server.paths == ["/robots.txt", "/a", "/b"]
    assert web.budgets.held[-1][0].per_minute == 6000


@pytest.mark.parametrize(
    ("robots", "reason"),
    [
        (answer(503), "failed"),
        (answer(429, retry_after=9999), "failed"),
        (answer(302, location="/rules"), "refused"),
        (answer(body=RULES + b"#" * 600_000), "refused"),
        (answer(body=b"User-agent: *\nCrawl-delay: 9999"), "refused"),
    ],
)
def test_nothing_is_fetched_without_leave(web, robots, reason):
    server = web.serve({"/robots.txt": robots, "/rules": answer(body=RULES), "/a.png": answer()})
    assert failure(web.fetcher(), f"{server.url}/a.png", limits=()).reason == reason
    assert "/a.png" not in server.paths


@pytest.mark.parametrize("robots", [answer(404), answer(403), answer(body=b"\xff<html>")])
def test_a_site_without_rules_allows_everything(web, robots):
    server = web.serve({"/robots.txt": robots, "/": answer()})
    assert get(web.fetcher(), server.url, limits=()) == b"ok"


@pytest.mark.parametrize(
    "headers",
    [
        {"x_robots_tag": "NoAI"},
        {"x_robots_tag": "nofollow, noimageindex"},
        {"x_robots_tag": "otherbot: nofollow, AspectKG: nofollow, noimageai"},
        {"x_robots_tag": "max-snippet: 5, noindex"},
        {"x_robots_tag": "unavailable_after: Mon, 25 Jun 2035 15:00:00 GMT, noai"},
        {"tdm_reservation": "1"},
    ],
)
def test_third_parties_can_opt_out(web, headers):
    server, fetcher = web.serve({"/": answer(**headers)}), web.fetcher()
    assert failure(fetcher, server.url, limits=()).reason == "refused"
    assert get(fetcher, server.url, limits=API) == b"ok"


@pytest.mark.parametrize("tag", ["otherbot: nofollow, noindex", "max-image-preview: none", "all"])
def test_other_tags_are_no_opt_out(web, tag):
    server = web.serve({"/": answer(x_robots_tag=tag, tdm_reservation="0")})
    assert get(web.fetcher(), server.url, limits=()) == b"ok"


@pytest.mark.parametrize("is_media", [False, True])
def test_a_redirect_to_another_host_carries_no_credentials(web, is_media):
    other = web.serve({"/b": answer()})
    server = web.serve(
        {"/": answer(302, location="/a"), "/a": answer(302, location=other.url + "/b")}
    )
    fetcher = web.fetcher(media_hosts=(other.host,) if is_media else ())
    assert get(fetcher, server.url, headers={"Authorization": "Bearer s"}) == b"ok"
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer s"] * 2
    assert not any("authorization" in call.headers for call in other.calls)
    assert other.paths == (["/b"] if is_media else ["/robots.txt", "/b"])
    assert (web.budgets.held[-1] == API) == is_media


def test_a_redirect_between_wikis_keeps_its_budget(web):
    server = web.serve({"/b": answer()})
    english, german = (f"{code}.wikipedia.org:{server.server_port}" for code in ("en", "de"))
    server.routes["/a"] = [answer(301, location=f"//{german}/b")]
    assert get(web.fetcher(allowed_hosts=(english, german)), f"http://{english}/a") == b"ok"
    assert web.budgets.held == [API, API]
