"""Wikidata's entities and its query service."""

import json
import re
from functools import cached_property

from pyoxigraph import QueryResultsFormat, RdfFormat, Store

from tests.fake_web.messages import ApiError, Reply, values
from tests.fake_web.world import TYPE_ITEM, in_url

PREFIXES = {
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
    "wikibase": "http://wikiba.se/ontology#",
    "schema": "http://schema.org/",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
}
CLASSES = {TYPE_ITEM: "example topic", "Q4167410": "Wikimedia disambiguation page"}


def entities(world, params):
    if not (ids := values(params, "ids")):
        raise ApiError("param-missing", 'The parameter "ids" is required.')
    for name in ids:
        if not re.fullmatch(r"[Qq][1-9]\d*", name):
            raise ApiError("no-such-entity", f'Could not find an entity with the ID "{name}".')
    return {"entities": {q: entity(world, q, params) for q in map(str.upper, ids)}, "success": 1}


def entity(world, name, params):
    item = world.items.get(name)
    if not item and name not in CLASSES:
        return {"id": name, "missing": ""}
    titles = item["titles"] if item else {}
    labels = titles or {"en": CLASSES[name]}
    languages = values(params, "languages") or labels
    sites = values(params, "sitefilter")
    parts = {"labels": {}, "descriptions": {}, "aliases": {}, "claims": {}, "sitelinks": {}}
    for code in (code for code in labels if code in languages):
        parts["labels"][code] = {"language": code, "value": labels[code]}
        if aliases := item and item["aliases"].get(code):
            parts["aliases"][code] = [{"language": code, "value": alias} for alias in aliases]
    for code, title in titles.items():
        if (site := f"{code}wiki") in sites or not sites:
            parts["sitelinks"][site] = {"site": site, "title": title, "badges": []}
    if item:
        value = {"entity-type": "item", "numeric-id": int(item["P31"][1:]), "id": item["P31"]}
        snak = {"snaktype": "value", "property": "P31"}
        snak["datavalue"] = {"value": value, "type": "wikibase-entityid"}
        parts["claims"]["P31"] = [{"mainsnak": snak, "type": "statement", "rank": "normal"}]
    wanted = [prop.partition("/")[0] for prop in values(params, "props")] or parts
    return {"type": "item", "id": name} | {key: parts[key] for key in parts if key in wanted}


class QueryService:
    def __init__(self, world):
        self._world = world

    @cached_property
    def _store(self):
        lines = [f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items()]
        for name, item in self._world.items.items():
            lines.append(
                f"wd:{name} wdt:P31 wd:{item['P31']}; wikibase:sitelinks {item['sitelinks']} ."
            )
            for code, title in item["titles"].items():
                site = f"https://{code}.wikipedia.org/"
                text = f"{json.dumps(title, ensure_ascii=False)}@{code}"
                lines.append(
                    f"<{site}wiki/{in_url(title)}> a schema:Article; schema:about wd:{name}; "
                    f'schema:isPartOf <{site}>; schema:inLanguage "{code}"; schema:name {text} . '
                    f"wd:{name} rdfs:label {text} ."
                )
        lines += self._world.statements
        store = Store()
        store.load("\n".join(lines), RdfFormat.TURTLE)
        return store

    def answer(self, request):
        query = request.params.get("query", "")
        # The engine would call the address that a SERVICE clause names.
        if re.search(r"SERVICE\s*(SILENT\s*)?(<|[?$]|[\w-]*:)", query, re.IGNORECASE):
            return Reply(b"SERVICE is not available.", 400)
        wanted = request.params.get("format", "") + request.headers.get("Accept", "")
        form = QueryResultsFormat.JSON if "json" in wanted else QueryResultsFormat.XML
        try:
            # No prefix is predefined: standard SPARQL declares its own.
            return Reply(self._store.query(query).serialize(format=form), kind=form.media_type)
        except SyntaxError as error:
            return Reply(f"MalformedQueryException: {error}".encode(), 400)
