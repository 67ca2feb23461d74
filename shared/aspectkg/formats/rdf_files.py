"""Parses a file of RDF, but for the shapes on which the parser would take the process down."""

import codecs
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.settings import MIB

if TYPE_CHECKING:
    from pyoxigraph import Quad

MAX_BYTES = 512 * MIB
MAX_DEPTH = 200

# Short entities for namespaces are usual. Nested or long ones can expand to gigabytes.
_GROWING_ENTITY = re.compile(rb'<!ENTITY[^"<]*"(?:[^"&]{0,256}&|[^"]{257})')
# By syntax: what to pass over, what opens a level, and what closes one.
_LEVELS = {
    "rdf": rb"(?s)<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|(?P<opens><[^/!?])|(?P<closes></|/>)",
    "jsonld": rb'"(?:[^"\\]++|\\.)*+"?|(?P<opens>[\[{])|(?P<closes>[\]}])',
}


def read_quads(path: Path) -> Iterator["Quad"]:
    import pyoxigraph as rdf

    suffix = path.suffix.lower()[1:]
    syntax = rdf.RdfFormat.from_extension({"owl": "rdf", "skos": "rdf"}.get(suffix, suffix))
    if syntax is None:
        raise InvalidInputError(f"{path.name} must end in .ttl, .rdf, .xml, .nt or .jsonld.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TooLargeError(f"{path.name} has more than {MAX_BYTES:,} bytes.")
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if syntax == rdf.RdfFormat.RDF_XML and _GROWING_ENTITY.search(data):
            raise InvalidInputError(f"{path.name} has nested or long XML entities. Expand them.")
        if _depth(data, syntax.file_extension) > MAX_DEPTH:
            raise TooLargeError(
                f"{path.name} nests more than {MAX_DEPTH} deep, or has as many triple terms."
            )
        # The base is not the file's path, so that a concept's URI is the same on every machine.
        yield from rdf.parse(data, syntax, base_iri="file:///thesaurus", lenient=True)
    except SyntaxError as error:
        raise InvalidInputError(f"{path.name} is not valid {syntax.name}: {error.msg}") from None
    except OSError as error:
        raise InvalidInputError(f"{path.name} can't be read: {error.strerror}.") from None


def _depth(data: bytes, extension: str) -> int:
    if extension not in _LEVELS:
        return data.count(b"<<(")  # Of all that Turtle can nest, only triple terms do harm.
    marks = (token.lastgroup for token in re.finditer(_LEVELS[extension], data))
    return max(accumulate(1 if mark == "opens" else -1 for mark in marks if mark), default=0)
