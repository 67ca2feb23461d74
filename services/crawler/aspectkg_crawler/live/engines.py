"""Image search engines."""

import re
import time
from typing import Protocol

from aspectkg.articles import UNKNOWN_LICENCE, Placement
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import Engine, WebRequest
from aspectkg.settings import Settings
from aspectkg_crawler.live import limits
from aspectkg_crawler.live.action import ApiError
from aspectkg_crawler.live.client import Client, RequestError, may_pass
from aspectkg_crawler.live.files import (
    IMAGE_INFO,
    Picture,
    is_thumbnail_error,
    look_up,
    plain,
    shortened,
    web_url,
    wiki_picture,
)
from aspectkg_crawler.live.queries import Query, words
from aspectkg_crawler.live.replies import Json, json_object, number, objects, text
from aspectkg_crawler.live.sites import wikimedia_api
from aspectkg_crawler.problems import LeftOutError
from aspectkg_crawler.web import Limits, Reply

_LONGEST_KEYWORDS = 200
_SPARE_RESULTS = 3
_EXPLICIT = re.compile(
    r"\b(?:nud(?:e|es|ity|ism|ists?)|naked(?! (?:eye|mole))|topless|bottomless|porn\w*|erotic\w*"
    r"|hentai|bdsm|bondage|fetish\w*|sex (?:acts?|toys?|positions?|practices)"
    r"|(?:oral|anal|group) sex"
    r"|sexual (?:acts?|activity|intercourse|penetration)|masturbat\w+|ejaculat\w+|fellatio"
    r"|cunnilingus|genital\w*|penis(?:es)?|vulvas?|vaginas?|striptease|nsfw|corpses?|cadavers?"
    r"|dead bodies|autops(?:y|ies)|behead\w+|decapitat\w+|mutilat\w+|lynchings?)\b",
    re.IGNORECASE,
)
_ICON_ENGINES = frozenset({"devicons", "lucide", "material icons", "selfhst icons", "uxwing"})
_OPENVERSE_LICENCES = {"cc0": "CC0", "pdm": "Public domain"}


class SearchEngine(Protocol):
    def wordings(self, query: Query) -> list[str]:
        """What to ask, and what to ask next if that finds nothing."""

    def search(self, wording: str) -> list[Picture]:
        """The best first. Raises `InvalidInputError`."""


def literal(wording: str) -> str:
    """Words that Commons and Openverse take as words."""
    plain_words = (w.lower() if w in ("AND", "OR", "NOT") else w for w in words(wording))
    return " ".join(plain_words)[:_LONGEST_KEYWORDS]


def is_explicit(picture: Picture) -> bool:
    return bool(_EXPLICIT.search(f"{picture.placement.file}|{picture.categories}"))


class _KeywordEngine:
    def wordings(self, query: Query) -> list[str]:
        return list(filter(None, dict.fromkeys([query.keywords, query.fallback])))


class Commons(_KeywordEngine):
    def __init__(self, client: Client, settings: Settings, request: WebRequest) -> None:
        self._api = wikimedia_api(client, settings, settings.commons_url)
        self._request = request

    def search(self, wording: str) -> list[Picture]:
        wanted, safe = self._request.results_per_query, self._request.safe_search
        search = {
            "generator": "search",
            "gsrnamespace": "6",
            "gsrsearch": f"{literal(wording)} filetype:bitmap|drawing",
            "gsrlimit": str(wanted + _SPARE_RESULTS * safe),
        }
        found = self._results(search)
        pictures = [picture for picture in found if isinstance(picture, Picture)]
        return [picture for picture in pictures if not (safe and is_explicit(picture))][:wanted]

    def _results(self, search: dict[str, str]) -> list[Picture | InvalidInputError]:
        try:
            return [wiki_picture(page, self._api.url) for page in self._ranked(search | IMAGE_INFO)]
        except ApiError as error:
            if not is_thumbnail_error(error):
                raise
        files = [text(page, "title").partition(":")[2] for page in self._ranked(search)]
        found = look_up(self._api, files)
        for result in found.values():
            if not isinstance(result, Picture) and may_pass(result):
                raise result
        return [found[file] for file in files]

    def _ranked(self, parameters: dict[str, str]) -> list[Json]:
        pages = self._api.query(parameters, "iicontinue").by_title.values()
        return sorted(pages, key=lambda page: number(page, "index"))


def _web_picture(url: str, caption: str, **credit: str) -> Picture:
    fields = {"file": url, "location": "", "download": url, "caption": caption}
    return Picture(Placement.model_validate(fields | credit), url)


def openverse_pictures(answer: Json, safe: bool) -> list[Picture]:
    pictures = []
    for result in objects(answer, "results"):
        if (url := web_url(text(result, "url"))) and not (safe and result.get("mature")):
            code = text(result, "license").lower()
            name = f"CC {code.upper()} {text(result, 'license_version')}".strip()
            pictures.append(
                _web_picture(
                    url,
                    plain(text(result, "title")),
                    source_url=web_url(text(result, "foreign_landing_url")),
                    author=shortened(text(result, "creator")),
                    licence=_OPENVERSE_LICENCES.get(code, name) if code else UNKNOWN_LICENCE,
                    licence_url=web_url(text(result, "license_url")),
                )
            )
    return pictures


class Openverse(_KeywordEngine):
    def __init__(self, client: Client, settings: Settings, request: WebRequest) -> None:
        self._client = client
        self._settings = settings
        self._request = request
        self._limits = [Limits("openverse", per_minute=limits.openverse_calls_per_minute(settings))]
        self._token = ""
        self._expires = 0.0

    def search(self, wording: str) -> list[Picture]:
        request = self._request
        parameters = {
            "q": literal(wording),
            "page_size": str(request.results_per_query),
            "mature": "false" if request.safe_search else "true",
        }
        if not request.allow_non_free:
            parameters["license_type"] = "commercial,modification"
        answer = self._client.get(
            f"{self._settings.openverse_url.rstrip('/')}/v1/images/",
            lambda reply: json_object(reply, "results"),
            limits=self._limits,
            params=parameters,
            headers=self._authorization(),
            max_bytes=self._settings.max_page_bytes,
        )
        return openverse_pictures(answer, request.safe_search)[: request.results_per_query]

    def _authorization(self) -> dict[str, str]:
        settings = self._settings
        if not settings.openverse_client_id:
            return {}
        if time.monotonic() >= self._expires:
            answer = self._client.get(
                f"{settings.openverse_url.rstrip('/')}/v1/auth_tokens/token/",
                lambda reply: json_object(reply, "access_token"),
                limits=self._limits,
                data={
                    "grant_type": "client_credentials",
                    "client_id": settings.openverse_client_id,
                    "client_secret": settings.openverse_client_secret.get_secret_value(),
                },
                max_bytes=settings.max_page_bytes,
            )
            self._token = text(answer, "access_token")
            self._expires = time.monotonic() + (number(answer, "expires_in") or 3600) / 2
        return {"Authorization": f"Bearer {self._token}"}


def searxng_pictures(reply: Reply) -> list[Picture]:
    answer = json_object(reply, "results")
    pictures = [
        _web_picture(
            url,
            shortened(text(result, "title")),
            source_url=web_url(text(result, "url")),
            author=shortened(text(result, "author")),
        )
        for result in objects(answer, "results")
        if text(result, "engine") not in _ICON_ENGINES and (url := web_url(text(result, "img_src")))
    ]
    if not pictures and (silent := answer.get("unresponsive_engines")):
        raise ValueError(f"SearXNG's engines did not answer: {str(silent)[:300]}")
    return pictures


class Searxng:
    def __init__(self, client: Client, settings: Settings, request: WebRequest) -> None:
        self._client = client
        self._settings = settings
        self._request = request

    def wordings(self, query: Query) -> list[str]:
        return [query.sentence]

    def search(self, wording: str) -> list[Picture]:
        base = self._settings.searxng_url.rstrip("/").removesuffix("/search")
        parameters = {
            # These signs, before a word, choose an engine, a language or a time limit.
            "q": " ".join(word.lstrip("!?:<") for word in wording.split()),
            "categories": "images",
            "format": "json",
            "safesearch": "2" if self._request.safe_search else "0",
        }
        try:
            pictures = self._client.get(
                f"{base}/search",
                searxng_pictures,
                limits=limits.service(self._settings, base),
                params=parameters,
                max_bytes=self._settings.max_page_bytes,
            )
        except RequestError as error:
            if error.status != 403:
                raise
            raise LeftOutError(
                "refused", "SearXNG answered 403. Add `json` to `search.formats` in its settings."
            ) from None
        return pictures[: self._request.results_per_query]


def engines(client: Client, settings: Settings, request: WebRequest) -> dict[Engine, SearchEngine]:
    """All of them, in the order in which their results stand in a section."""
    return {
        "commons": Commons(client, settings, request),
        "openverse": Openverse(client, settings, request),
        "searxng": Searxng(client, settings, request),
    }
