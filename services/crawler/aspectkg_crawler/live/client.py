"""The fetcher as a harvest uses it: a request that fails leaves one item out."""

from collections.abc import Callable
from typing import Any, TypeVar

from aspectkg.articles import Problem, Retry
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import WebRequest
from aspectkg.settings import Settings
from aspectkg_crawler.problems import Kind, LeftOutError, problem
from aspectkg_crawler.web import Budgets, Fetcher, FetchError, Reply

T = TypeVar("T")


class RequestError(LeftOutError):
    def __init__(self, cause: FetchError) -> None:
        super().__init__(cause.reason, str(cause))
        self.status = cause.status


class Client:
    def __init__(self, request: WebRequest, settings: Settings, budgets: Budgets) -> None:
        if "searxng" in request.engines and not settings.searxng_url:
            raise InvalidInputError("Set ASPECTKG_SEARXNG_URL to search with SearXNG.")
        self._fetcher = Fetcher(settings, request.contact or settings.contact, budgets)

    def get(self, url: str, parse: Callable[[Reply], T], **options: Any) -> T:
        try:
            return self._fetcher.get(url, parse, **options)
        except FetchError as error:
            raise RequestError(error) from None

    def close(self) -> None:
        self._fetcher.close()


def may_pass(error: InvalidInputError) -> bool:
    return isinstance(error, LeftOutError) and error.reason == "failed"


def retriable(kind: Kind, item: str, error: InvalidInputError, retry: Retry) -> Problem:
    found = problem(kind, item, error)
    found.retry = retry if may_pass(error) else None
    return found
