"""From a request's titles, addresses, ids and types to the pages that they mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from aspectkg.articles import Problem, Retry
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import EntityType, WebRequest
from aspectkg_crawler.live.action import batches
from aspectkg_crawler.live.client import retriable
from aspectkg_crawler.live.replies import Json, dig, flag, number, objects, text
from aspectkg_crawler.live.sites import Site, Sites, split_url
from aspectkg_crawler.live.wikidata import ITEM, Wikidata
from aspectkg_crawler.problems import LeftOutError, printable

POOL_FACTOR = 3
"""How many times `top` members are compared by their page views."""
_URL = re.compile(r"https?://", re.IGNORECASE)
_WIKIDATA_URL = re.compile(
    rf"https?://(?:www\.|m\.)?wikidata\.org/[^#]*?[/=]({ITEM.pattern})(?:$|[/?#&.])", re.IGNORECASE
)
_PAGE_FACTS = {
    "prop": "info|pageprops|redirects",
    "inprop": "url",
    "ppprop": "wikibase_item|disambiguation",
    "rdlimit": "max",
    "rdnamespace": "0",
}


@dataclass
class _Wish:
    source: str
    """What names it again in a request with the same language and site."""
    types: list[str]
    site: Site | None = None
    title: str = ""
    item: str = ""
    page: Json | None = None
    error: InvalidInputError | None = None


@dataclass
class Target:
    site: Site
    title: str
    url: str
    revision: int | None
    item: str
    redirects: list[str]
    retry: Retry
    """Also has the names of the request's types that chose it."""


@dataclass
class Choice:
    targets: list[Target] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class Chooser:
    def __init__(self, request: WebRequest, sites: Sites, wikidata: Wikidata) -> None:
        self._request = request
        self._sites = sites
        self._wikidata = wikidata

    def choose(self) -> Choice:
        choice = Choice()
        wishes = self._named()
        for entity_type in self._request.types:
            try:
                titles = self._most_viewed(self.pool(entity_type))
            except InvalidInputError as error:
                name = entity_type.name
                choice.problems.append(retriable("source", name, error, Retry(types=[name])))
                continue
            wishes += [self._member(title, entity_type) for title in titles]
        return self._resolve(wishes, choice)

    def choose_named(self) -> Choice:
        return self._resolve(self._named(), Choice())

    def pool(self, entity_type: EntityType) -> list[str]:
        site = self._home()
        if titles := self._wikidata.members(entity_type, site, POOL_FACTOR * self._request.top):
            return titles
        raise LeftOutError("missing", f"No item of this type has a page on {site.host}.")

    def _home(self) -> Site:
        if site := self._request.site:
            return self._sites.at(site if "://" in site else f"https://{site}")
        return self._sites.wikipedia(self._request.language)

    def _most_viewed(self, titles: list[str]) -> list[str]:
        if len(titles) <= self._request.top:
            return titles
        views: dict[str, int] = {}
        for batch in batches(titles):
            pages = self._home().api.about(batch, {"prop": "pageviews"}, "pvipcontinue")
            for title in batch:
                days = dig(pages.find(title), "pageviews")
                views[title] = sum(number(days, d) for d in days) if isinstance(days, dict) else 0
        return sorted(titles, key=lambda title: -views[title])[: self._request.top]

    def _member(self, title: str, entity_type: EntityType) -> _Wish:
        # The underscore, which a wiki ignores, keeps a title such as "Q10" from passing for an id.
        source = f"{title}_" if ITEM.fullmatch(title) else title
        return _Wish(source, [entity_type.name], self._home(), title)

    def _named(self) -> list[_Wish]:
        wishes = []
        for source in dict.fromkeys(self._request.entities):
            wish = _Wish(printable(source), list(self._request.known_types.get(source, ())))
            try:
                self._read(wish)
            except InvalidInputError as error:
                wish.error = error
            wishes.append(wish)
        for batch in batches([wish for wish in wishes if wish.item and not wish.error]):
            self._find_titles(batch)
        return wishes

    def _read(self, wish: _Wish) -> None:
        source = wish.source.strip()
        if linked := _WIKIDATA_URL.match(source):
            source = linked[1].upper()
        if ITEM.fullmatch(source):
            wish.site, wish.item = self._home(), source
            return
        if _URL.match(source):
            wish.site = self._sites.at(source)
            source = wish.site.title_in(split_url(source))
        else:
            wish.site = self._home()
        wish.title = " ".join(source.partition("#")[0].replace("_", " ").split())
        if not wish.title:
            raise LeftOutError("unsupported", "It names no page.")

    def _find_titles(self, wishes: Sequence[_Wish]) -> None:
        site = self._home()
        try:
            titles = self._wikidata.titles([wish.item for wish in wishes], site)
        except InvalidInputError as error:
            for wish in wishes:
                wish.error = error
            return
        for wish in wishes:
            wish.title = titles.get(wish.item, "")
            if wish.item not in titles:
                wish.error = LeftOutError("missing", f"Wikidata has no item {wish.item}.")
            elif not wish.title:
                wish.error = LeftOutError("missing", f"{wish.item} has no page on {site.host}.")

    def _resolve(self, wishes: list[_Wish], choice: Choice) -> Choice:
        by_site: defaultdict[Site, list[_Wish]] = defaultdict(list)
        for wish in wishes:
            if wish.site and not wish.error:
                by_site[wish.site].append(wish)
        for site, own in by_site.items():
            for batch in batches(own):
                _look_up(site, batch)

        targets: dict[tuple[str, str], Target] = {}
        for wish in wishes:
            retry = Retry(entity=wish.source, types=wish.types)
            if wish.error:
                choice.problems.append(retriable("source", wish.source, wish.error, retry))
            elif wish.site and wish.page:
                found = _target(wish.site, wish.page, retry)
                first = targets.setdefault((found.site.host, found.title), found)
                first.retry.types = sorted({*first.retry.types, *wish.types})
        choice.targets = list(targets.values())
        return choice


def _look_up(site: Site, wishes: Sequence[_Wish]) -> None:
    try:
        pages = site.api.about([wish.title for wish in wishes], _PAGE_FACTS, "rdcontinue")
    except InvalidInputError as error:
        for wish in wishes:
            wish.error = error
        return
    for wish in wishes:
        wish.page = pages.find(wish.title)
        wish.error = refusal(wish.page, wish.title, site.host)


def refusal(page: Json | None, title: str, host: str) -> LeftOutError | None:
    """Why a page is no entity."""
    if page is None or flag(page, "missing") or flag(page, "invalid"):
        why = text(page, "invalidreason")
        return LeftOutError("missing", f"{host} has no page '{title[:300]}'. {why}".strip())
    if number(page, "ns"):
        return LeftOutError("unsupported", f"'{text(page, 'title')}' is not an article.")
    if flag(page, "pageprops", "disambiguation"):
        return LeftOutError(
            "unsupported",
            f"'{text(page, 'title')}' is a disambiguation page. Name one of the articles it lists.",
        )
    return None


def _target(site: Site, page: Json, retry: Retry) -> Target:
    # Another site's item ids may be those of its own Wikibase.
    item = text(page, "pageprops", "wikibase_item") if site.is_wikimedia else ""
    url = text(page, "canonicalurl") or text(page, "fullurl")
    return Target(
        site=site,
        title=text(page, "title"),
        url=url if _URL.match(url) else "",
        revision=number(page, "lastrevid") or None,
        item=item if ITEM.fullmatch(item) else "",
        redirects=sorted({text(found, "title") for found in objects(page, "redirects")} - {""}),
        retry=retry,
    )
