"""Builds a page's tree, and reads the settings that MediaWiki's scripts carry."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import orjson
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from aspectkg.errors import TooLargeError

MAX_DEPTH = 2000
_CHUNK = 4096
_TAG = re.compile(rb"<(/?)([a-z][a-z0-9-]*)")
_NEEDS_NO_END_TAG = frozenset(
    b"area base br col dd dt embed hr img input li link meta option p param source td th tr "
    b"track wbr circle line path rect use".split()
)
_SETTING = re.compile(r'"(wg\w+|dateModified)" ?: ?("(?:[^"\\]|\\.)*+"|-?\d{1,18}|true|!0)')


@dataclass(frozen=True)
class Document:
    html: str
    tree: LexborHTMLParser
    settings: dict[str, str]
    """Such as `wgTitle`. Numbers are in digits, and a false one is absent."""

    def attribute(self, selector: str, name: str) -> str:
        node = self.tree.css_first(selector)
        return (node.attributes.get(name) or "") if node else ""

    def head_attribute(self, selector: str, name: str) -> str:
        node = self.tree.head.css_first(selector) if self.tree.head else None
        return (node.attributes.get(name) or "") if node else ""


def load_document(html: str) -> Document:
    data = html.removeprefix("\ufeff").encode(errors="replace")
    if _may_be_too_deep(data) and _is_too_deep(data):
        raise TooLargeError(f"The page nests its elements more than {MAX_DEPTH:,} deep.")
    tree = LexborHTMLParser(data, options=LexborDocumentOptions.WO_EVENTS)
    settings: dict[str, str] = {}
    for script in tree.tags("script"):
        for name, value in _SETTING.findall(script.text()):
            with suppress(orjson.JSONDecodeError):
                settings.setdefault(name, orjson.loads(value) if value[0] == '"' else value)
    return Document(html, tree, settings)


def _may_be_too_deep(data: bytes) -> bool:
    """A quick estimate. HTML5 tree building is quadratic in depth, so it must come first."""
    elements = divs = 0
    for start in range(0, len(data), _CHUNK):
        chunk = data[start : start + _CHUNK]
        elements = max(0, elements + chunk.count(b"<") - 2 * chunk.count(b"</"))
        divs = max(0, divs + chunk.count(b"<d") - chunk.count(b"</d"))
        if max(elements, divs) > MAX_DEPTH:
            return True
    return False


def _is_too_deep(data: bytes) -> bool:
    unclosed: Counter[bytes] = Counter()
    depth = 0
    for tag in _TAG.finditer(data.lower()):
        closes, name = tag.groups()
        if name not in _NEEDS_NO_END_TAG and (unclosed[name] or not closes):
            step = -1 if closes else 1
            unclosed[name] += step
            depth += step
            if depth > MAX_DEPTH:
                return True
    return False
