"""Ranks a wiki's pages by their views."""

from collections import deque
from collections.abc import Sequence

from aspectkg.batching import batches
from aspectkg_crawler.live.action import TITLES_PER_CALL, ActionApi, ApiError, Pages, halves
from aspectkg_crawler.live.replies import dig, number
from aspectkg_crawler.problems import LeftOutError

_NO_VIEWS_FOR_TITLE = "pvi-cached-error-title"
"""Fails a whole call, and is repeated for 30 minutes."""


def by_views(api: ActionApi, titles: Sequence[str]) -> list[str]:
    """The most viewed first. Those whose views the wiki lacks come last, in their given order."""
    pages = Pages()
    waiting: deque[Sequence[str]] = deque(batches(titles, TITLES_PER_CALL))
    while waiting:
        batch = waiting.popleft()
        try:
            api.about(batch, {"prop": "pageviews"}, "pvipcontinue", into=pages)
        except ApiError as error:
            if error.wiki_code == _NO_VIEWS_FOR_TITLE:
                waiting += _still_to_ask([t for t in batch if _views(pages, t) < 0], error)
            elif error.wiki_code.startswith("pvi-"):
                raise LeftOutError("failed", str(error)) from None
            else:
                raise
    return sorted(titles, key=lambda title: -_views(pages, title))


def _views(pages: Pages, title: str) -> int:
    days = dig(pages.find(title), "pageviews")
    return sum(number(days, day) for day in days) if isinstance(days, dict) else -1


def _still_to_ask(unanswered: list[str], error: ApiError) -> list[Sequence[str]]:
    """Leaves out the title that the error quotes, or else narrows down on it."""
    message = str(error).replace("_", " ")
    others = [title for title in unanswered if f'"{title}"' not in message]
    if len(others) < len(unanswered):
        return [others]
    return list(halves(others)) if len(others) > 1 else []
