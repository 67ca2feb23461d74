"""Turtle and N-Triples."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from aspectkg.batching import read_ahead
from aspectkg.errors import InvalidInputError, needs_extra
from aspectkg.exports.reading import (
    EVERYTHING,
    Exported,
    OnProgress,
    Selection,
    chosen_entities,
    require_some,
)
from aspectkg.graph import Graph
from aspectkg.sources import Source
from aspectkg.whole import whole_file

if TYPE_CHECKING:
    from pyoxigraph import Triple

BASE = "urn:aspectkg:"
Syntax = Literal["turtle", "ntriples"]


def write_rdf(
    graph: Graph,
    out: Source,
    selection: Selection = EVERYTHING,
    *,
    syntax: Syntax = "turtle",
    base: str = BASE,
    on_progress: OnProgress = None,
) -> Exported:
    """Entities, aspects, images, instances and attributes, named by IRIs that start with `base`."""
    with needs_extra("export"):
        from pyoxigraph import RdfFormat, serialize

    from aspectkg.exports.terms import PREFIXES, iri
    from aspectkg.exports.triples import Describer

    if not iri(f"{base}entity/a") or not base.endswith(("/", "#", ":")):
        raise InvalidInputError(f"The base must be an IRI that ends in /, # or :, not {base!r}.")
    formats = {"turtle": RdfFormat.TURTLE, "ntriples": RdfFormat.N_TRIPLES}
    if syntax not in formats:
        raise InvalidInputError(f"The syntax is turtle or ntriples, not {syntax!r}.")
    describer, done = Describer(graph, selection, base), Exported(out=str(out))

    def triples() -> Iterator["Triple"]:
        for part in read_ahead(
            describer.read, chosen_entities(graph, selection), graph.calls_at_once
        ):
            if part:
                yield from describer.describe(part, done)
            if on_progress:
                on_progress(done)

    with whole_file(Path(out)) as draft:
        serialize(triples(), draft, formats[syntax], prefixes=PREFIXES)
        require_some(done.entities, "entities", done)
    return done
