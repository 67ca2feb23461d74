"""What a harvest would cost, without reading a page or a picture."""

from contextlib import closing
from math import ceil

from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.settings import Settings
from aspectkg_crawler.live import limits
from aspectkg_crawler.live.action import TITLES_PER_CALL
from aspectkg_crawler.live.choosing import Chooser
from aspectkg_crawler.live.client import Client
from aspectkg_crawler.live.context import NothingHarvested
from aspectkg_crawler.live.sites import Sites
from aspectkg_crawler.live.wikidata import ITEMS_WITH_CLAIMS, Wikidata
from aspectkg_crawler.web import Budgets

_ASPECTS = 25
_NAMING_SENTENCES = 2
_OWN_PICTURES = 20
_PICTURE_KILOBYTES = 60
_VIEWS_PER_CALL = 5
"""Wikimedia looks up this many uncached titles in a call, and continues for the rest."""


def estimate(request: WebRequest, settings: Settings, budgets: Budgets) -> Estimate:
    with closing(Client(request, settings, budgets)) as client:
        chooser = Chooser(
            request, Sites(client, settings), Wikidata(client, settings), NothingHarvested()
        )
        named = chooser.choose_named()
        titles = {target.title for target in named.targets}
        left_out = [f"{problem.item}: {problem.message}" for problem in named.problems]
        calls = len(request.types)
        for entity_type in request.types:
            try:
                pool = chooser.pool(entity_type)
            except InvalidInputError as error:
                left_out.append(f"{entity_type.name}: {error}")
                continue
            titles.update(pool[: request.top])
            if len(pool) > request.top:
                calls += ceil(len(pool) / _VIEWS_PER_CALL)

    entities, engines = len(titles), set(request.engines)
    queries = min(request.queries_per_aspect, _NAMING_SENTENCES)
    per_engine = entities * _ASPECTS * queries
    calls += ceil(entities / TITLES_PER_CALL) + 2 * ceil(entities / ITEMS_WITH_CLAIMS)
    calls += 2 * entities + per_engine * ("commons" in engines)
    taken = engines if request.allow_unknown_licence else engines - {"searxng"}
    found = per_engine * request.results_per_query
    from_wikimedia = entities * _OWN_PICTURES + found * ("commons" in engines)
    minutes = max(
        calls / limits.api_calls_per_minute(settings),
        from_wikimedia * _PICTURE_KILOBYTES * 8000 / settings.media_bits_per_second / 60,
        per_engine * ("openverse" in engines) / limits.openverse_calls_per_minute(settings),
        per_engine * ("searxng" in engines) / settings.third_party_calls_per_minute,
    )
    method = (
        "Looked up the titles and listed each type, without page views. Assumed for each entity: "
        f"nothing stored yet, {_ASPECTS} aspects with {queries} queries each, {_OWN_PICTURES} "
        f"pictures of its own, full and distinct results, and {_PICTURE_KILOBYTES} kB a picture. "
        "The time is what the tightest rate limit allows; slow answers, other hosts' limits, "
        "daily quotas and embedding add to it."
    )
    if left_out:
        method += f" Not counted ({len(left_out)}): {' '.join(left_out[:10])}"
    return Estimate(
        entities=entities,
        api_calls=calls,
        searches=per_engine * len(engines),
        downloads=entities * _OWN_PICTURES + found * len(taken),
        seconds=round(60 * minutes, 1),
        method=method,
    )
