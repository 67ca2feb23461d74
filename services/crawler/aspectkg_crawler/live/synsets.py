"""The properties that Wikidata uses for the items that it ties to WordNet's nouns."""

from contextlib import closing

from aspectkg.errors import UnavailableError
from aspectkg.harvesting import WebRequest
from aspectkg.settings import Settings
from aspectkg_crawler.live.client import Client, RequestError
from aspectkg_crawler.live.replies import json_object, objects, text
from aspectkg_crawler.live.wikidata import Wikidata
from aspectkg_crawler.web import Budgets, Reply

# The paper's named subquery (WITH, INCLUDE) is Blazegraph's own. Its SAMPLE would keep only one
# synset of an item that has two.
QUERY = """PREFIX wdt: <http://www.wikidata.org/prop/direct/>
PREFIX wikibase: <http://wikiba.se/ontology#>
SELECT ?item ?synset (GROUP_CONCAT(?pid) AS ?properties) WHERE {
  {
    SELECT ?item ?uri WHERE {
      ?item wdt:P2888 ?uri .
      FILTER(STRSTARTS(STR(?uri), "http://wordnet-rdf.princeton.edu/wn30/"))
      FILTER(STRENDS(STR(?uri), "-n"))
    }
  }
  ?item ?p [] .
  ?property wikibase:directClaim ?p .
  BIND(SUBSTR(STR(?p), 37) AS ?pid)
  BIND(CONCAT("n", SUBSTR(STR(?uri), 39, 8)) AS ?synset)
} GROUP BY ?item ?synset"""


def _read(reply: Reply) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for row in objects(json_object(reply, "results"), "results", "bindings"):
        used = text(row, "properties", "value").split()
        found.setdefault(text(row, "synset", "value"), []).extend(used)
    return found


def synset_properties(contact: str, settings: Settings, budgets: Budgets) -> dict[str, list[str]]:
    with closing(Client(WebRequest(contact=contact), settings, budgets)) as client:
        try:
            return Wikidata(client, settings).select(QUERY, _read)
        except RequestError as error:
            raise UnavailableError(f"Wikidata's query service gave no answer: {error}") from None
