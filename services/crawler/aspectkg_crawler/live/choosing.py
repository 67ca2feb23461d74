"""From a request's titles, addresses, ids and types to the pages that they mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from aspectkg.articles import Article, Problem, Retry
from aspectkg.batching import batches
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import EntityType, WebRequest
from aspectkg.interfaces import Harvested
from aspectkg_crawler.live.action import TITLES_PER_CALL
from aspectkg_crawler.live.client import retriable
from aspectkg_crawler.live.replies import Json, flag, number, objects, text
from aspectkg_crawler.live.sites import Site, Sites, split_url
from aspectkg_crawler.live.views import by_views
from aspectkg_crawler.live.wikidata import ITEM, Wikidata
from aspectkg_crawler.problems import LeftOutError, printable

POOL_FACTOR = 3
"""How many times `top` members are compared by their page views."""
_URL = re.compile(r"https?://", re.IGNORECASE)
_WIKIDATA_URL = re.compile(
    rf"https?://(?:www\.|m\.)?wikidata\.org/[^#]*?[/=]({ITEM.pattern})(?:$|[/?#&.])", re.IGNORECASE
)
_WITHOUT_SCHEME = re.compile(r"(?:[a-z-]+\.)*wiki(?:pedia|data)\.org/", re.IGNORECASE)
# With fewer digits, as in "q1", a title is likelier.
_LOWER_CASE_ITEM = re.compile(r"q[1-9][0-9]{2,9}")
_PAGE_FACTS = {
    "converttitles": "1",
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
    is_gone: bool = False
    """The wiki no longer has this stored article, so only its pictures can be checked."""


@dataclass
class Choice:
    targets: list[Target] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class Chooser:
    def __init__(
        self, request: WebRequest, sites: Sites, wikidata: Wikidata, harvested: Harvested
    ) -> None:
        self._request = request
        self._sites = sites
        self._wikidata = wikidata
        self._harvested = harvested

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
        return by_views(self._home().api, titles)[: self._request.top]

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
        for batch in batches(
            [wish for wish in wishes if wish.item and not wish.error], TITLES_PER_CALL
        ):
            self._find_titles(batch)
        return wishes

    def _read(self, wish: _Wish) -> None:
        source = wish.source.strip()
        if _WITHOUT_SCHEME.match(source):
            source = f"https://{source}"
        if _LOWER_CASE_ITEM.fullmatch(source):
            source = source.upper()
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
            for batch in batches(own, TITLES_PER_CALL):
                _look_up(site, batch)

        targets: dict[tuple[str, str], Target] = {}
        for wish in wishes:
            retry = Retry(entity=wish.source, types=wish.types)
            found = _target(wish.site, wish.page, retry) if wish.site and wish.page else None
            error = wish.error
            if found and (stored := self._displaced(wish, found)):
                error = error or LeftOutError(
                    "missing",
                    f"'{stored.title}' now redirects to '{found.title}', which is another entity. "
                    "Its stored text stays. Name the other to add it.",
                )
                found = _gone(found, stored)
            elif error:
                found = None
            if error:
                choice.problems.append(retriable("source", wish.source, error, retry))
            if found:
                first = targets.setdefault((found.site.host, found.title), found)
                first.retry.types = sorted({*first.retry.types, *wish.types})
        choice.targets = list(targets.values())
        return choice

    def _displaced(self, wish: _Wish, found: Target) -> Article | None:
        """The stored article of this title, if the wiki's page is now none or another entity's."""
        if not wish.error and found.title == wish.title:
            return None
        stored = self._harvested.stored_article(found.site.host, wish.title)
        if not (stored and stored.live):
            return None
        merged = found.title != stored.title and stored.entity_id not in ("", found.item)
        return stored if wish.error or merged else None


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


def _gone(found: Target, stored: Article) -> Target:
    return Target(
        site=found.site,
        title=stored.title,
        url=stored.url,
        revision=stored.revision,
        item=stored.entity_id,
        redirects=stored.redirects,
        retry=found.retry,
        is_gone=True,
    )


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
