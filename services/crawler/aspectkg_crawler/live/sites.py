"""Wikis: finding their APIs, and reading their pages."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, parse_qs, quote, unquote, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser

from aspectkg.errors import InvalidInputError
from aspectkg.settings import Settings
from aspectkg_crawler.live import limits
from aspectkg_crawler.live.action import ActionApi
from aspectkg_crawler.live.client import Client, may_pass
from aspectkg_crawler.live.replies import Json, text
from aspectkg_crawler.problems import LeftOutError
from aspectkg_crawler.web import Limits, Reply, addresses
from aspectkg_crawler.wiki.identity import LANGUAGE_OF_EDITION

_WIKIPEDIA = re.compile(r"(?:([a-z][a-z-]{1,15})\.)?(?:m\.)?wikipedia\.org")
_WIKI_MARKUP = re.compile(rb"mw[-:]|parsoid")
_RENAMED_EDITIONS = {"be-tarask": "be-x-old"}
_FIRST_WITH_REST_HTML = 40


@dataclass(frozen=True, eq=False)
class Site:
    host: str
    language: str
    database: str
    """Its name in Wikidata's sitelinks."""
    api: ActionApi
    rest_limits: list[Limits]
    is_wikimedia: bool = True
    has_rest: bool = True
    article_path: str = "/wiki/"

    def title_in(self, address: SplitResult) -> str:
        if named := parse_qs(address.query).get("title"):
            return named[0]
        # A wiki with several scripts also has a path for each, such as /zh-cn/.
        variant = rf"/{re.escape(self.language)}(?:-[a-z]+)*/"
        start = re.match(f"{re.escape(self.article_path)}|{variant}", address.path)
        return unquote(address.path[start.end() :]) if start else ""

    def html(self, title: str) -> str:
        if self.has_rest:
            name = quote(title.replace(" ", "_"), safe="")
            url = urljoin(self.api.url, "rest.php") + f"/v1/page/{name}/html"
            try:
                return self.api.client.get(
                    url, self._read_html, limits=self.rest_limits, max_bytes=self.api.max_bytes
                )
            except InvalidInputError as error:
                if self.is_wikimedia or may_pass(error):
                    raise
        return text(self.api.call(action="parse", page=title, prop="text"), "parse", "text")

    def _read_html(self, reply: Reply) -> str:
        if _WIKI_MARKUP.search(reply.content):
            return reply.content.decode(errors="replace")
        message = "The answer is not a wiki's page."
        raise ValueError(message) if self.is_wikimedia else LeftOutError("unsupported", message)


def split_url(url: str) -> SplitResult:
    try:
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address
    except ValueError:
        pass
    raise LeftOutError("unsupported", f"'{url[:200]}' is not an http or https address.")


def wikimedia_api(client: Client, settings: Settings, base: str, maxlag: bool = True) -> ActionApi:
    url = f"{base.rstrip('/')}/w/api.php"
    return ActionApi(client, url, limits.action(settings), settings.max_page_bytes, maxlag)


class Sites:
    """Each wiki is looked for once."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._found: dict[str, Site] = {}
        self._unreachable: dict[str, InvalidInputError] = {}

    def wikipedia(self, edition: str) -> Site:
        host = f"{edition}.wikipedia.org"
        if host not in self._found:
            base = self._settings.wikipedia_url.replace("{language}", edition)
            self._found[host] = Site(
                host=host,
                language=LANGUAGE_OF_EDITION.get(edition, edition),
                database=_RENAMED_EDITIONS.get(edition, edition).replace("-", "_") + "wiki",
                api=wikimedia_api(self._client, self._settings, base),
                rest_limits=limits.rest(self._settings),
            )
        return self._found[host]

    def at(self, url: str) -> Site:
        address = split_url(url)
        if edition := _WIKIPEDIA.fullmatch(address.hostname or ""):
            return self.wikipedia("en" if edition[1] in (None, "www") else edition[1])
        host = address.netloc.lower().rpartition("@")[2]
        if host in self._unreachable:
            raise self._unreachable[host]
        if host not in self._found:
            try:
                self._found[host] = self._discover(url, host)
            except InvalidInputError as error:
                self._unreachable[host] = error
                raise
        return self._found[host]

    def _discover(self, url: str, host: str) -> Site:
        settings = self._settings
        is_wikimedia = addresses.is_wikimedia(host)
        budget = limits.action(settings) if is_wikimedia else limits.service(settings, url)
        errors: list[InvalidInputError] = []
        candidates = [urljoin(url, "/w/api.php"), urljoin(url, "/api.php")]
        if urlsplit(url).path.endswith("/api.php"):
            candidates = [urljoin(url, "api.php")]
        elif not is_wikimedia:
            try:
                candidates[:0] = self._client.get(
                    url, _stated_api, limits=budget, max_bytes=settings.max_page_bytes
                )
            except InvalidInputError as error:
                errors.append(error)
        for candidate in dict.fromkeys(candidates):
            api = ActionApi(self._client, candidate, budget, settings.max_page_bytes)
            try:
                return self._site(host, api, api.call(action="query", meta="siteinfo"))
            except InvalidInputError as error:
                errors.append(error)
        cause = next(filter(may_pass, errors), errors[0])
        raise LeftOutError(
            cause.reason if isinstance(cause, LeftOutError) else "unsupported",
            f"No MediaWiki API answered at {host}: {cause}",
        )

    def _site(self, host: str, api: ActionApi, answer: Json) -> Site:
        def stated(key: str) -> str:
            return text(answer, "query", "general", key)

        is_wikimedia = addresses.is_wikimedia(host)
        version = re.search(r"\b1\.(\d{1,3})", stated("generator"))
        return Site(
            host=host.replace(".m.wik", ".wik") if is_wikimedia else host,
            language=stated("lang").partition("-")[0] or "en",
            database=stated("wikiid"),
            api=api,
            rest_limits=limits.rest(self._settings) if is_wikimedia else list(api.limits),
            is_wikimedia=is_wikimedia,
            has_rest=not version or int(version[1]) >= _FIRST_WITH_REST_HTML,
            article_path=stated("articlepath").partition("$1")[0] or "/wiki/",
        )


def _stated_api(reply: Reply) -> list[str]:
    link = LexborHTMLParser(reply.content).css_first('link[rel="EditURI"]')
    href = link.attributes.get("href") if link else None
    return [urljoin(reply.url, href).partition("?")[0]] if href else []
