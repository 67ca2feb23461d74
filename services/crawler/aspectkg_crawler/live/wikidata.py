"""Wikidata: the members of a type, and what an item is and is called."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from aspectkg.batching import batches
from aspectkg.harvesting import EntityType
from aspectkg.settings import Settings
from aspectkg_crawler.live import limits
from aspectkg_crawler.live.action import TITLES_PER_CALL, ApiError
from aspectkg_crawler.live.client import Client
from aspectkg_crawler.live.replies import Json, flag, json_object, objects, text
from aspectkg_crawler.live.sites import Site, wikimedia_api
from aspectkg_crawler.problems import LeftOutError
from aspectkg_crawler.web import Reply

T = TypeVar("T")

ITEM = re.compile(r"Q[1-9][0-9]{0,9}")
ITEMS_WITH_CLAIMS = 20
"""In one call. A country's claims run to a megabyte."""
_PROPERTY = re.compile(r"P[1-9][0-9]{0,9}")
_SPARQL_SECONDS = 70


@dataclass(frozen=True)
class Facts:
    aliases: list[str]
    types: list[str]


def members_query(entity_type: EntityType, host: str, limit: int) -> str:
    """The members that have the most sitelinks, which stand in for fame until views are known."""
    patterns = []
    for index, (name, values) in enumerate(entity_type.statements.items()):
        if not _PROPERTY.fullmatch(name) or not values or not all(map(ITEM.fullmatch, values)):
            message = f"A statement is a property and its items, as P31: Q5, not {name}: {values}."
            raise LeftOutError("unsupported", message)
        items = " ".join(f"wd:{value}" for value in values)
        patterns.append(f"  VALUES ?value{index} {{ {items} }}\n  ?item wdt:{name} ?value{index} .")
    return "\n".join(
        [
            "PREFIX wd: <http://www.wikidata.org/entity/>",
            "PREFIX wdt: <http://www.wikidata.org/prop/direct/>",
            "PREFIX wikibase: <http://wikiba.se/ontology#>",
            "PREFIX schema: <http://schema.org/>",
            "SELECT DISTINCT ?item ?title ?links WHERE {",
            *patterns,
            "  ?item wikibase:sitelinks ?links .",
            "  ?page schema:about ?item ; schema:name ?title ;",
            f"    schema:isPartOf <https://{host}/> .",
            f"}} ORDER BY DESC(?links) ?item LIMIT {limit}",
        ]
    )


def _read_titles(reply: Reply) -> list[str]:
    rows = objects(json_object(reply, "results"), "results", "bindings")
    return list(dict.fromkeys(filter(None, (text(row, "title", "value") for row in rows))))


def _classes(item: Json) -> list[str]:
    claims = [c for c in objects(item, "claims", "P31") if text(c, "rank") != "deprecated"]
    values = (text(claim, "mainsnak", "datavalue", "value", "id") for claim in claims)
    return [value for value in values if ITEM.fullmatch(value)]


class Wikidata:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        # Wikidata counts its query service's lag as its own, which concerns only editors.
        self._api = wikimedia_api(client, settings, settings.wikidata_url, maxlag=False)
        self._labels: dict[tuple[str, str], str] = {}

    def members(self, entity_type: EntityType, site: Site, limit: int) -> list[str]:
        if not site.is_wikimedia:
            raise LeftOutError("unsupported", f"Wikidata lists no pages of {site.host}.")
        return self.select(members_query(entity_type, site.host, limit), _read_titles)

    def select(self, query: str, read: Callable[[Reply], T]) -> T:
        return self._client.get(
            self._settings.sparql_url,
            read,
            limits=limits.sparql(self._settings),
            params={"query": query},
            headers={"Accept": "application/sparql-results+json"},
            max_bytes=self._settings.max_page_bytes,
            timeout=self._settings.download_timeout * _SPARQL_SECONDS / 60,
        )

    def titles(self, ids: Sequence[str], site: Site) -> dict[str, str]:
        """For each item that exists, its page's title, or nothing if the site has none."""
        items = self._items(ids, props="sitelinks", sitefilter=site.database)
        return {id_: text(item, "sitelinks", site.database, "title") for id_, item in items.items()}

    def facts(self, ids: Sequence[str], language: str) -> dict[str, Facts]:
        own = [language, "mul"]
        items = self._items(ids, props="aliases|labels|claims", languages="|".join(own))
        classes = {id_: _classes(item) for id_, item in items.items()}
        self._learn_labels({id_ for found in classes.values() for id_ in found}, language)
        facts = {}
        for id_, item in items.items():
            names = [text(item, "labels", code, "value") for code in own]
            names += [
                text(name, "value") for code in own for name in objects(item, "aliases", code)
            ]
            types = [self._labels[language, found] for found in classes[id_]]
            facts[id_] = Facts(list(filter(None, names)), list(filter(None, types)))
        return facts

    def _learn_labels(self, ids: set[str], language: str) -> None:
        codes = list(dict.fromkeys([language, "mul", "en"]))
        new = sorted(id_ for id_ in ids if (language, id_) not in self._labels)
        items = self._items(new, props="labels", languages="|".join(codes))
        for id_ in new:
            labels = (text(items, id_, "labels", code, "value") for code in codes)
            self._labels[language, id_] = next(filter(None, labels), "")

    def _items(self, ids: Sequence[str], **parameters: str) -> dict[str, Json]:
        items: dict[str, Json] = {}
        for batch in batches(ids, TITLES_PER_CALL):
            asked = list(dict.fromkeys(batch))
            while asked:
                try:
                    answer = self._api.call(
                        action="wbgetentities", ids="|".join(asked), **parameters
                    )
                except ApiError as error:
                    # An id that was never given out fails the whole call.
                    if (unknown := text(error.details, "id")) not in asked:
                        raise
                    asked.remove(unknown)
                    continue
                for item in objects(answer, "entities"):
                    if not flag(item, "missing"):
                        items[text(item, "id")] = items[text(item, "redirects", "from")] = item
                break
        return {id_: items[id_] for id_ in ids if id_ in items}
