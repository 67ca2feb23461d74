"""One pass over an article's tree that sorts its text, links and images under their headings.

Markups wrap sections differently, but all put a heading before its content, so only document
order counts. The pass keeps its own stack, and never enters furniture or reference lists.
"""

import math
import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from aspectkg.articles import Placement
from aspectkg_crawler.wiki.formulas import formula_text
from aspectkg_crawler.wiki.roles import FURNITURE_IDS, Role, role_of
from aspectkg_crawler.wiki.text import CELL, ITEM, LINE, LINK_END, LINK_START, OUTSIDE, assemble

Attributes = dict[str, str | None]

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_UNREAD = frozenset(
    [
        "style",
        "script",
        "link",
        "meta",
        "audio",
        "map",
        "nav",
        "button",
        "input",
        "select",
        "textarea",
        "svg",
        "template",
        "rp",
        "rt",
    ]
)
_BLOCKS = frozenset(
    [
        "p",
        "div",
        "section",
        "ul",
        "ol",
        "dl",
        "dd",
        "dt",
        "blockquote",
        "center",
        "br",
        "hr",
        "caption",
        "details",
        "summary",
        "header",
        "footer",
        "article",
        "aside",
        "figcaption",
    ]
)
_HIDDEN = re.compile(r"display\s*:\s*none")
_FLOATS = re.compile(r"float\s*[-:]?\s*(?:right|left)")
_PARSOID_ID = re.compile(r"mw[\w-]{2,4}")
_SUPERSCRIPTS = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_EXPONENT = re.compile(r"[-+−]?[0-9]+")

# Where the pass is; each bit holds for everything inside the element that sets it.
_MUTED = 1
_IN_DATA_TABLE = 2
_ONE_LINE = 4
_NO_LINKS = 8
_IN_FRAGMENT = 16

_SKIP = None
# Captions can hold captions. Reading each only so deep keeps the whole job linear.
_FRAGMENT_DEPTH = 20


@dataclass
class Draft:
    """What lies between one heading and the next."""

    level: int = 0
    heading: str = ""
    anchors: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    """The address and tooltip of each link that `parts` marks."""
    images: list[LexborNode] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    paragraphs: list[LexborNode] = field(default_factory=list)
    hatnotes: list[LexborNode] = field(default_factory=list)
    has_footnote_marks: bool = False
    has_reference_list: bool = False


def read_drafts(body: LexborNode) -> list[Draft]:
    """The lead, then a draft for each heading."""
    return _Walk().run(body, 0, math.inf)


def plain_text(element: LexborNode) -> str:
    """The clean text inside a heading, caption or cell, on one line."""
    (draft,) = _Walk().run(element, _ONE_LINE | _NO_LINKS | _IN_FRAGMENT, _FRAGMENT_DEPTH)
    return assemble(draft.parts)[0]


class _Walk:
    def __init__(self) -> None:
        self.draft = Draft()
        self.drafts = [self.draft]

    def run(self, root: LexborNode, state: int, max_depth: float) -> list[Draft]:
        stack: list[tuple[LexborNode, int, str]] = []
        node = root.first_child
        while True:
            while node is None:
                if not stack:
                    return self.drafts
                finished, state, closing = stack.pop()
                if closing:
                    self.draft.parts.append(closing)
                node = finished.next
            tag = node.tag or ""
            if tag == "-text":
                if not state & _MUTED:
                    self.draft.parts.append(node.text_content or "")
            elif tag == "-comment":
                # Kiwix puts its footer inside the content, after this comment.
                if node.comment_content == "htdig_noindex":
                    return self.drafts
            elif tag not in _UNREAD and (entered := self._enter(node, tag, state)):
                stack.append((node, state, entered[1]))
                state = entered[0]
                node = node.first_child if len(stack) < max_depth else None
                continue
            node = node.next

    def _enter(self, node: LexborNode, tag: str, state: int) -> tuple[int, str] | None:
        """The state inside the element and the mark that closes it, unless it is skipped."""
        attributes = node.attributes
        classes = attributes.get("class")
        role = role_of(classes) if classes else Role.CONTENT
        if role is not Role.CONTENT:
            if role is Role.BOX:
                state |= _MUTED
            elif role is Role.CITATION:
                self.draft.parts.append(OUTSIDE)
                state |= _NO_LINKS
            elif role is not Role.FOLDED:
                self._note(node, role, state)
                return _SKIP
        if tag == "a":
            return self._link(attributes, state)
        if attributes and role is not Role.FOLDED and _is_furniture(node, tag, attributes):
            return _SKIP
        if tag in ("img", "video"):
            self.draft.images.append(node)
            return _SKIP
        if state & _MUTED or tag == "figure":
            return state | _MUTED, ""
        return self._structure(node, tag, attributes, state)

    def _note(self, node: LexborNode, role: Role, state: int) -> None:
        if role is Role.FOOTNOTE_MARK:
            self.draft.has_footnote_marks = True
        elif role is Role.REFERENCE_LIST:
            self.draft.has_reference_list = True
        elif role is Role.HATNOTE:
            self.draft.hatnotes.append(node)
        elif role is Role.LAZY_IMAGE:
            self.draft.images.append(node)
        elif role is Role.FORMULA and not state & _MUTED:
            self.draft.parts.append(formula_text(node))

    def _link(self, attributes: Attributes, state: int) -> tuple[int, str]:
        href = attributes.get("href")
        if href and "#ref_" in href:
            # The way back from a footnote that was written without the reference list.
            self.draft.parts.append(ITEM + OUTSIDE)
            return state, ""
        if href and "#endnote_" in href:
            return state | _MUTED, ""
        if state & (_MUTED | _NO_LINKS) or not href or href[0] == "#":
            return state, ""
        kind = f"{attributes.get('class')} {attributes.get('rel')}"
        if "external" in kind or "mw:ExtLink" in kind or "ISBN" in href or "BookSources" in href:
            self.draft.parts.append(OUTSIDE)
            # The text of an unlabelled outside link is a number in brackets.
            return state | (_MUTED if "autonumber" in kind else 0), ""
        if "extiw" in kind or "Interwiki" in kind or kind.startswith("new "):
            return state, ""
        self.draft.parts.append(LINK_START)
        self.draft.links.append((href, attributes.get("title") or ""))
        return state | _NO_LINKS | _IN_FRAGMENT, LINK_END

    def _structure(
        self, node: LexborNode, tag: str, attributes: Attributes, state: int
    ) -> tuple[int, str] | None:
        parts = self.draft.parts
        gap = " " if state & _ONE_LINE else LINE
        if tag in _BLOCKS:
            if tag == "p" and not state:
                self.draft.paragraphs.append(node)
            parts.append(gap)
            return state, gap
        if tag == "li":
            parts.append(gap + ITEM)
            return state, gap
        if tag in ("td", "th"):
            if state & _IN_DATA_TABLE and not state & _ONE_LINE:
                return state | _ONE_LINE, CELL
            return state, gap
        if tag == "tr":
            parts.append(gap)
            return state, gap
        if tag == "table":
            if self._is_unmarked_infobox(attributes, state):
                return state | _MUTED, ""
            parts.append(gap)
            is_layout = _is_layout(node, attributes)
            return state & ~_IN_DATA_TABLE if is_layout else state | _IN_DATA_TABLE, gap
        if tag in _LEVELS:
            if state & _IN_FRAGMENT:
                return state, gap
            self._heading(node, _LEVELS[tag])
        elif tag == "sup" and (exponent := _exponent(node)):
            parts.append(exponent)
        elif tag == "math":
            parts.append(formula_text(node))
        elif tag == "pre":
            parts.append(gap + node.text().replace("\n", gap) + gap)
        else:
            return state, ""
        return _SKIP

    def _heading(self, node: LexborNode, level: int) -> None:
        is_title = level == 1 and len(self.drafts) == 1 and not self.draft.paragraphs
        if is_title:
            return
        if heading := plain_text(node):
            self.draft = Draft(level, heading)
            self.drafts.append(self.draft)
        ids = (element.id for element in node.css("[id]"))
        self.draft.anchors += dict.fromkeys(
            name for name in ids if name and not _PARSOID_ID.fullmatch(name)
        )

    def _is_unmarked_infobox(self, attributes: Attributes, state: int) -> bool:
        """Some wikis build an infobox as a plain table that floats beside the lead."""
        if "Infobox" in (attributes.get("id") or ""):
            return True
        if len(self.drafts) > 1 or state & _IN_FRAGMENT:
            return False
        looks = f"{attributes.get('class')} {attributes.get('style')}"
        return attributes.get("align") == "right" or bool(_FLOATS.search(looks))


def _is_furniture(node: LexborNode, tag: str, attributes: Attributes) -> bool:
    if attributes.get("id") in FURNITURE_IDS and tag in ("div", "table", "span", "p"):
        # The heading "coordinates" has that id too.
        return attributes.get("class") != "mw-headline"
    if attributes.get("role") in ("navigation", "note"):
        return True
    style = attributes.get("style")
    if not style or not _HIDDEN.search(style):
        return False
    # A script hides a folded table's rows, and a mobile page's sections, until they are opened.
    if tag == "tr" and node.parent and (table := node.parent.parent):
        return "collaps" not in (table.attributes.get("class") or "")
    return tag != "section"


def _is_layout(table: LexborNode, attributes: Attributes) -> bool:
    """Whether a table only sets lists or other tables side by side."""
    classes = attributes.get("class") or ""
    if "wikitable" in classes:
        return False
    if attributes.get("role") == "presentation" or "multicol" in classes or "col-begin" in classes:
        return True
    rows = (row for part in table.iter() for row in part.iter() if row.tag == "tr")
    return next(rows, None) is not None and next(rows, None) is None


def _exponent(sup: LexborNode) -> str:
    """Keeps 10³ from reading as 103."""
    text = sup.text(deep=False)
    is_plain = next(sup.iter(), None) is None
    return text.translate(_SUPERSCRIPTS) if is_plain and _EXPONENT.fullmatch(text) else ""
