"""Finds the words that a reader takes to describe an image."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from selectolax.lexbor import LexborNode

from aspectkg_crawler.wiki.roles import is_infobox
from aspectkg_crawler.wiki.walk import plain_text

_MAX_ANCESTORS = 16
_MAX_CAPTION = 2000
_MAX_LABEL = 300
_MAX_COLUMNS = 100
_FRAMES = frozenset(("thumb", "thumbinner", "tsingle", "gallerybox", "gallery"))
_CAPTIONS = frozenset(
    ("thumbcaption", "thumbcaption-center", "gallerytext", "gallerytextwrapper", "gallerycaption")
)
_IMAGE = "img, .lazy-image-placeholder, .pcs-lazy-load-placeholder"


@dataclass
class _Cell:
    node: LexborNode
    column: int
    span: int


class Captions:
    """Remembers what it has read, since many images can share a frame, a row or a table."""

    def __init__(self) -> None:
        self._text = cache(plain_text)
        self._frame_caption = cache(self._find_frame_caption)
        self._cell_caption = cache(self._find_cell_caption)
        self._cells = cache(_cells)
        self._has_image = cache(lambda node: node.css_first(_IMAGE) is not None)

    def is_framed(self, image: LexborNode) -> bool:
        """Whether it is the very subject of a thumbnail, and not a pin on a map or in a caption."""
        for ancestor in islice(_ancestors(image), 2):
            if ancestor.tag == "figure":
                return "Thumb" in (ancestor.attributes.get("typeof") or "")
            if "thumbinner" in _classes(ancestor):
                return True
        return False

    def of(self, image: LexborNode) -> str:
        ancestors = list(islice(_ancestors(image), _MAX_ANCESTORS))
        infobox = next((depth for depth, node in enumerate(ancestors) if _is_infobox(node)), None)
        in_infobox = infobox is not None
        for node in ancestors[:infobox]:
            caption = ""
            if node.tag == "figure" or not _FRAMES.isdisjoint(_classes(node)):
                caption = self._frame_caption(node)
            elif node.tag in ("td", "th"):
                caption = self._cell_caption(node, in_infobox)
            elif in_infobox and node.tag == "div" and "position" not in _style(node):
                # A flag stands beside a coat of arms, each in a box with its own label.
                caption = self._text(node)
            if caption:
                return caption[:_MAX_CAPTION]
        return ""

    def _find_frame_caption(self, frame: LexborNode) -> str:
        # A box of several images has its header and footer in rows; old galleries add a plain div.
        children = [
            child
            for row in frame.iter()
            for child in (
                row.iter() if row.tag == "div" and _classes(row) in ([], ["trow"]) else (row,)
            )
        ]
        for wanted in (_CAPTIONS, {"theader"}):
            for child in children:
                is_caption = child.tag == "figcaption" or not wanted.isdisjoint(_classes(child))
                if is_caption and (text := self._text(child)):
                    return text
        return ""

    def _find_cell_caption(self, cell: LexborNode, in_infobox: bool) -> str:
        row = cell.parent
        if row is None:
            return ""
        if own := self._text(cell):
            return own if in_infobox or len(own) <= _MAX_LABEL else ""
        cells = self._cells(row)
        place = next((other for other in cells if other.node.mem_id == cell.mem_id), None)
        if place is None:
            return ""
        label = self._row_label(cells, place) or self._label_below(row, place, in_infobox)
        return (label if in_infobox else label or self._column_heading(row, place))[:_MAX_LABEL]

    def _row_label(self, cells: list[_Cell], place: _Cell) -> str:
        """The row's heading, or else the nearest cell with words, preferring one with a link."""
        labels = [
            cell
            for cell in cells
            if not self._is_picture_cell(cell.node) and _has_words(self._text(cell.node))
        ]
        best = min(
            labels,
            key=lambda cell: (
                cell.node.tag != "th",
                len(self._text(cell.node)) > _MAX_LABEL / 2,
                abs(cell.column - place.column),
                cell.column < place.column,
            ),
            default=None,
        )
        return self._text(best.node) if best else ""

    def _label_below(self, row: LexborNode, place: _Cell, in_infobox: bool) -> str:
        below = row.next
        while below is not None and below.tag != "tr":
            below = below.next
        for cell in self._cells(below) if below is not None else ():
            fits = (cell.column, cell.span) == (place.column, place.span)
            is_next_topic = in_infobox and cell.node.tag == "th"
            if fits and not is_next_topic and not self._has_image(cell.node):
                text = self._text(cell.node)
                return text if len(text) <= _MAX_LABEL else ""
        return ""

    def _column_heading(self, row: LexborNode, place: _Cell) -> str:
        top = next(row.parent.iter(), None) if row.parent is not None else None
        for cell in self._cells(top) if top is not None else ():
            if cell.column <= place.column < cell.column + cell.span:
                return "" if self._has_image(cell.node) else self._text(cell.node)
        return ""

    def _is_picture_cell(self, cell: LexborNode) -> bool:
        return bool(self._has_image(cell)) and not self._text(cell)


def _cells(row: LexborNode) -> list[_Cell]:
    cells, column = [], 0
    for node in islice(row.iter(), _MAX_COLUMNS):
        if node.tag in ("td", "th"):
            stated = node.attributes.get("colspan") or ""
            span = int(stated[:4]) if stated.isdecimal() else 1
            cells.append(_Cell(node, column, span))
            column += span
    return cells


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    parent = node.parent
    while parent is not None and parent.is_element_node:
        yield parent
        parent = parent.parent


def _classes(node: LexborNode) -> list[str]:
    return (node.attributes.get("class") or "").split() if node.is_element_node else []


def _is_infobox(node: LexborNode) -> bool:
    return is_infobox(node.attributes.get("class") or "")


def _style(node: LexborNode) -> str:
    return node.attributes.get("style") or ""


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text[:_MAX_LABEL]))
