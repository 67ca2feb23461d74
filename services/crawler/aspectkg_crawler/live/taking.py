"""Turns the pictures that one entity wants into placements with bytes, or into problems."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from aspectkg.articles import Article, Placement, Problem
from aspectkg.errors import InvalidInputError
from aspectkg_crawler.live.choosing import Target
from aspectkg_crawler.live.client import may_pass, retriable
from aspectkg_crawler.live.context import Context
from aspectkg_crawler.live.duplicates import MERGED, rights
from aspectkg_crawler.live.files import CREDIT, Picture, withholding
from aspectkg_crawler.problems import LeftOutError


@dataclass
class Wanted:
    placement: Placement
    """Where and why it is shown. Its credit and bytes are filled in from `picture`."""
    picture: Picture | InvalidInputError
    taken: bool = False
    failed: bool = False


class Taker:
    def __init__(self, context: Context, target: Target, stored: Article | None) -> None:
        self._context = context
        self._target = target
        # A saved copy's placements have no key.
        before = stored.placements() if stored else []
        self._by_key = {p.download.removesuffix(MERGED): p for p in before if p.download}
        self._by_file = {placement.file: placement for placement in reversed(before)}
        self._images: dict[str, Future[str] | str] = {}
        self._wanted: list[Wanted] = []
        self._started: list[tuple[Wanted, Picture]] = []
        self._problems: dict[str, Problem] = {}

    @property
    def problems(self) -> list[Problem]:
        return list(self._problems.values())

    def report(self, item: str, error: InvalidInputError) -> None:
        found = retriable("image", f"{self._target.title}: {item[:300]}", error, self._target.retry)
        if found.retry or found.item not in self._problems:
            self._problems[found.item] = found

    def allowed(self, wanted: Sequence[Wanted]) -> list[tuple[Wanted, Picture]]:
        """Reports the others."""
        files = [one.placement.file for one in wanted]
        blocked = set(self._context.harvested.blocked(files)) if files else set()
        found = []
        for one in wanted:
            searched = one.placement.origin == "search"
            if one.placement.file in blocked:
                self.report(one.placement.file, LeftOutError("withheld", "It was taken down."))
            elif not isinstance(one.picture, Picture):
                self._give_up(one, one.picture, keep_stored=may_pass(one.picture))
            elif refusal := withholding(one.picture, searched, self._context.request):
                self.report(one.placement.file, refusal)
            else:
                found.append((one, one.picture))
        return found

    def start(self, wanted: Sequence[Wanted]) -> None:
        allowed = self.allowed(wanted)
        self._wanted += wanted
        self._started += allowed
        self._fetch([p for _, p in allowed if p.placement.download not in self._by_key])

    def finish(self) -> None:
        borrowing = []
        for one, picture in self._started:
            stored = self._by_key.get(picture.placement.download)
            if stored and stored.download.endswith(MERGED):
                borrowing.append((one, picture, stored))
            else:
                self._take(one, picture, stored)
        # A merged copy needs its own bytes again if the copy that stood for it has gone, now has
        # other rights, or is a search result while this one is now the article's own.
        holders = [one.placement for one in self._wanted if one.taken]
        holders = [p for p in holders if not p.download.endswith(MERGED)]
        present = {(p.image_id, rights(p)) for p in holders}
        own = {(p.image_id, rights(p)) for p in holders if p.origin == "article"}
        again = {
            stored.download: picture
            for one, picture, stored in borrowing
            if (stored.image_id, rights(picture.placement))
            not in (own if one.placement.origin == "article" else present)
        }
        self._fetch(list(again.values()))
        for one, picture, stored in borrowing:
            self._take(one, picture, None if stored.download in again else stored)
        # What a failed request left as it was must not go on showing such bytes either.
        for one in self._wanted:
            if one.taken and one.placement.download.endswith(MERGED):
                one.taken = (one.placement.image_id, rights(one.placement)) in present

    def _fetch(self, pictures: Sequence[Picture]) -> None:
        by_key = {picture.placement.download: picture for picture in pictures}
        if new := [key for key in by_key if key not in self._images]:
            known = self._context.harvested.downloads(new)
            for key in new:
                self._images[key] = known.get(key) or self._context.downloads.start(
                    by_key[key], self._target.site
                )

    def _take(self, one: Wanted, picture: Picture, stored: Placement | None) -> None:
        key = picture.placement.download
        try:
            image = stored.image_id if stored else self._images[key]
            image = image if isinstance(image, str) else image.result()
        except InvalidInputError as error:
            opted_out = isinstance(error, LeftOutError) and error.reason == "refused"
            self._give_up(one, error, keep_stored=not opted_out)
        else:
            _fill(one, picture.placement, image, stored.download if stored else key)

    def _give_up(self, one: Wanted, error: InvalidInputError, keep_stored: bool) -> None:
        self.report(one.placement.file, error)
        one.failed = may_pass(error)
        if keep_stored and (stored := self._by_file.get(one.placement.file)):
            _fill(one, stored, stored.image_id, stored.download)


def _fill(one: Wanted, credit: Placement, image: str, download: str) -> None:
    fields = {name: getattr(credit, name) for name in CREDIT}
    fields |= {"image_id": image, "download": download, "location": ""}
    one.placement = one.placement.model_copy(update=fields)
    one.taken = True
