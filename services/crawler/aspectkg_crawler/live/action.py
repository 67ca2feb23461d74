"""MediaWiki's Action API."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from unicodedata import normalize
from urllib.parse import urlencode

from aspectkg.batching import batches
from aspectkg_crawler.live.client import Client
from aspectkg_crawler.live.replies import Json, json_object, objects, text
from aspectkg_crawler.problems import LeftOutError
from aspectkg_crawler.web import Limits, Reply

T = TypeVar("T")

TITLES_PER_CALL = 50
_LONGEST_QUERY = 4000
_MOST_CONTINUATIONS = 200
_PASSING = ("maxlag", "ratelimited", "readonly", "internal_api_error", "cirrussearch-", "search-")
_NOT_IN_TITLES = frozenset("|<>[]{}\x7f" + "".join(map(chr, range(32))))


class ApiError(LeftOutError):
    """A refusal that another attempt won't change."""

    def __init__(self, error: Json) -> None:
        self.details = error
        self.wiki_code = text(error, "code")
        cause = text(error, "info") or text(error, "text")
        super().__init__("refused", f"The wiki answered '{self.wiki_code}': {cause}")


def halves(items: Sequence[T]) -> Iterator[list[T]]:
    return batches(items, (len(items) + 1) // 2)


def read_answer(reply: Reply) -> Json:
    body = json_object(reply, "query", "batchcomplete", "entities", "parse", "error", "errors")
    for error in [body["error"]] if "error" in body else objects(body, "errors"):
        if text(error, "code").startswith(_PASSING):
            raise ValueError(str(ApiError(error)))
        raise ApiError(error)
    return body


class Pages:
    """The pages of a query's answers, and the ways that lead to them."""

    def __init__(self) -> None:
        self.by_title: dict[str, Json] = {}
        self._leads_to: dict[str, str] = {}

    def add(self, answer: Json) -> None:
        for kind in ("normalized", "converted", "redirects"):
            for step in objects(answer, "query", kind):
                self._leads_to[text(step, "from")] = text(step, "to")
        for page in objects(answer, "query", "pages"):
            known = self.by_title.setdefault(text(page, "title"), {})
            for key, value in page.items():
                if isinstance(value, list) and isinstance(known.get(key), list):
                    known[key] += value
                elif not known.get(key):
                    known[key] = value

    def find(self, title: str) -> Json | None:
        title, seen = normalize("NFC", title), set()
        while title in self._leads_to and title not in seen:
            seen.add(title)
            title = self._leads_to[title]
        return self.by_title.get(title)


@dataclass(frozen=True)
class ActionApi:
    client: Client
    url: str
    limits: Sequence[Limits]
    max_bytes: int
    maxlag: bool = True

    def call(self, **parameters: str) -> Json:
        parameters |= {"format": "json", "formatversion": "2"}
        if self.maxlag:
            parameters["maxlag"] = "5"
        long = len(urlencode(parameters)) > _LONGEST_QUERY
        return self.client.get(
            self.url,
            read_answer,
            limits=self.limits,
            params=None if long else parameters,
            data=parameters if long else None,
            max_bytes=self.max_bytes,
        )

    def query(self, parameters: Mapping[str, str], follow: str, into: Pages | None = None) -> Pages:
        """Goes on while `continue` has the key `follow`, so never into a file's old versions.

        `into` keeps the answers that came before an error.
        """
        pages = into or Pages()
        position: dict[str, str] = {}
        for _ in range(_MOST_CONTINUATIONS):
            answer = self.call(action="query", **{**parameters, **position})
            pages.add(answer)
            if not text(answer, "continue", follow):
                return pages
            position = {key: str(value) for key, value in answer["continue"].items()}
        raise LeftOutError("broken", "The wiki's answer has no end.")

    def about(
        self,
        titles: Sequence[str],
        parameters: Mapping[str, str],
        follow: str,
        into: Pages | None = None,
    ) -> Pages:
        """For one batch. A title that no page can have is not sent, as it could pass for two."""
        valid = [normalize("NFC", t) for t in titles if t and _NOT_IN_TITLES.isdisjoint(t)]
        if not valid:
            return Pages()
        asked = {"titles": "|".join(dict.fromkeys(valid)), "redirects": "1"}
        return self.query({**asked, **parameters}, follow, into)
