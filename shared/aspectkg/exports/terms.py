"""RDF terms. The library checks and escapes each, so no text or id can break the syntax."""

from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode, Triple

PREFIXES = {
    "akg": "urn:aspectkg:terms:",
    "crm": "http://www.cidoc-crm.org/cidoc-crm/",
    "dcterms": "http://purl.org/dc/terms/",
    "exif": "http://www.w3.org/2003/12/exif/ns#",
    "oa": "http://www.w3.org/ns/oa#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "schema": "https://schema.org/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "wd": "http://www.wikidata.org/entity/",
    "wn30": "http://wordnet-rdf.princeton.edu/wn30/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}

Value = NamedNode | Literal | str | float | None
Triples = Iterator[Triple]


@cache
def term(name: str) -> NamedNode:
    prefix, _, rest = name.partition(":")
    return NamedNode(PREFIXES[prefix] + rest)


def minted(base: str, kind: str, *names: str) -> NamedNode:
    # A reader would take a name that is only dots for a step up the path.
    parts = (quote(n, safe="") if n.strip(".") else n.replace(".", "%2E") for n in names)
    return NamedNode("/".join([base + kind, *parts]))


def iri(url: str) -> NamedNode | None:
    try:
        return NamedNode(url)
    except ValueError:
        return None


def in_language(text: str, language: str) -> Literal | None:
    try:
        return Literal(text, language=language) if text else None
    except ValueError:
        return Literal(text)


def about(subject: NamedNode, kinds: str, facts: Mapping[str, Value | list[Value]]) -> Triples:
    """`kinds` are classes, with spaces between. An empty value says nothing."""
    for kind in kinds.split():
        yield Triple(subject, term("rdf:type"), term(kind))
    for name, values in facts.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, NamedNode | Literal):
                yield Triple(subject, term(name), value)
            elif value is not None and value != "":
                yield Triple(subject, term(name), Literal(value))
