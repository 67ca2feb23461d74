"""Harvests one entity, or brings its stored article up to date."""

import re
from collections.abc import Callable

from aspectkg.articles import Article, Harvest, Placement, Section
from aspectkg.errors import InvalidInputError
from aspectkg.names import first_spellings
from aspectkg_crawler.live.choosing import Target
from aspectkg_crawler.live.client import retriable
from aspectkg_crawler.live.context import Context
from aspectkg_crawler.live.duplicates import merge, rights
from aspectkg_crawler.live.files import Picture, look_up
from aspectkg_crawler.live.ledger import Ledger
from aspectkg_crawler.live.searching import Searcher
from aspectkg_crawler.live.taking import Taker, Wanted
from aspectkg_crawler.live.wikidata import Facts
from aspectkg_crawler.wiki import parse_page
from aspectkg_crawler.wiki.page import other_names

# Timelines and maps that the wiki draws have no file page, and so no credit.
_DRAWN = re.compile(r"/timeline/|//maps\.wikimedia\.org/")


def _show(section: Section, wanted: list[Wanted]) -> set[str]:
    """Adds the pictures that the section lacks. Returns all its files."""
    shown = {placement.file for placement in section.images}
    for one in wanted:
        if one.taken and one.placement.file not in shown:
            shown.add(one.placement.file)
            section.images.append(one.placement)
    return shown


class EntityHarvest:
    def __init__(self, context: Context, target: Target) -> None:
        self._context = context
        self._target = target
        self._stored = context.harvested.stored_article(target.site.host, target.title)
        self._ledger = Ledger.read(self._stored.ledger if self._stored else [])
        self._taker = Taker(context, target, self._stored)
        self._files: dict[str, Picture | InvalidInputError] = {}

    def run(self, facts: Callable[[], Facts | None]) -> Harvest:
        target = self._target
        try:
            article, files = self._stored_text() or self._fetched_text()
        except InvalidInputError as error:
            return Harvest(problems=[retriable("source", target.title, error, target.retry)])
        ledger = Ledger(files, sorted({*self._ledger.types, *target.retry.types}))
        self._add_pictures(article, ledger)

        problems = self._taker.problems
        try:
            known = None if target.is_gone else facts()
        except InvalidInputError as error:
            known = None
            problems.append(retriable("source", f"{target.title}: Wikidata", error, target.retry))
        if known is None:
            stored = self._stored if target.item else None
            known = Facts(stored.aliases, stored.types) if stored else Facts([], [])
        article.aliases = other_names([*article.aliases, *known.aliases], article.title)
        article.types = sorted(first_spellings([*ledger.types, *known.types]))
        article.entity_id = target.item
        article.url = target.url or article.url
        article.redirects = target.redirects
        article.ledger = ledger.entries()
        article.live = True
        return Harvest(article=article, problems=problems)

    def _stored_text(self) -> tuple[Article, list[str]] | None:
        """The stored page, unless it was edited or a picture that it lacks can now be taken."""
        stored, target = self._stored, self._target
        if not (stored and stored.live):
            return None
        if not (target.is_gone or (target.revision and stored.revision == target.revision)):
            return None
        article = stored.model_copy(deep=True)
        for section in article.sections:
            section.images = [p for p in section.images if p.origin == "article"]
        files = self._ledger.files
        self._look_up(files)
        shown = {placement.file for placement in article.placements()}
        lacking = [Placement(file=file, location="") for file in files if file not in shown]
        if (
            self._taker.allowed([Wanted(p, self._files[p.file]) for p in lacking])
            and not target.is_gone
        ):
            return None
        return article, files

    def _fetched_text(self) -> tuple[Article, list[str]]:
        site, title = self._target.site, self._target.title
        article = parse_page(site.html(title), title=title, site=site.host, language=site.language)
        article.revision = article.revision or self._target.revision
        for section in article.sections:
            section.images = [p for p in section.images if not _DRAWN.search(p.location)]
        return article, [placement.file for placement in article.placements()]

    def _look_up(self, files: list[str]) -> None:
        self._files |= look_up(self._target.site.api, [f for f in files if f not in self._files])

    def _add_pictures(self, article: Article, ledger: Ledger) -> None:
        self._look_up([placement.file for placement in article.placements()])
        own = [[Wanted(p, self._files[p.file]) for p in s.images] for s in article.sections]
        self._taker.start([one for wanted in own for one in wanted])
        searcher = Searcher(self._context, self._taker)
        searcher.start(article, self._stored, self._ledger)
        searcher.collect(article, self._stored)
        self._taker.finish()

        for section, wanted in zip(article.sections, own, strict=True):
            section.images = [one.placement for one in wanted if one.taken]
        if searcher.failed:
            ledger.answers |= self._ledger.answers
        for search in searcher.searches:
            shown = _show(article.sections[search.section], search.wanted)
            if search.is_new or search.key in self._ledger.answers:
                ledger.answers[search.key] = search.answer(shown)
        for index, one in searcher.held_over:
            _show(article.sections[index], [one])

        compared = self._stored.placements() if self._stored and self._stored.live else []
        seen = {(p.image_id, rights(p)) for p in compared}
        if any((p.image_id, rights(p)) not in seen for p in article.placements()):
            merge(article.placements(), self._context.downloads.read, self._context.settings)
