"""Results as HTML for a notebook: thumbnails with their credits."""

import re
import weakref
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from aspectkg.batching import read_ahead
from aspectkg.domain import Image, ImagePage
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.linking import Annotation, LinkedAspect, Linking

if TYPE_CHECKING:
    from aspectkg.graph import Graph

MOST_PICTURES = 24
_MOST_GROUPS = 20
_LONGEST_CAPTION = 200
_SIZE = 200
_AT_ONCE = 8

# Results stay plain data. An image's id is the hash of its file, so any graph that has it will do.
_opened: list["weakref.ref[Graph]"] = []


def remember(graph: "Graph") -> "Graph":
    _opened[:] = [weakref.ref(graph), *(known for known in _opened if known() not in (None, graph))]
    return graph


def as_html(result: object) -> str | None:
    page = _Page()
    match result:
        case Image():
            return page.gallery([result])
        case ImagePage():
            return page.gallery(result.images) or "<p>No images.</p>"
        case Linking():
            groups = [(_aspect(a), a.evidence.passage, a.images) for a in result.aspects]
            heading = f"<h4>{_text(result.entity_name)}</h4>"
            return heading + (page.groups(groups) or "<p>No aspect fits.</p>")
        case Annotation():
            groups = [
                (f"“{m.text}” → {m.entity_name}: {_aspect(m.aspect)}", "", m.images)
                for m in result.mentions
            ]
            return page.groups(groups) or "<p>No entity is mentioned.</p>"
    return None


def _aspect(aspect: LinkedAspect[Image] | None) -> str:
    return f"{' › '.join(aspect.path)} ({aspect.probability:.0%})" if aspect else "no aspect fits"


def _text(text: str, longest: int | None = None) -> str:
    if longest and len(text) > longest:
        text = text[: longest - 1] + "…"
    # Notebooks typeset what stands between dollars or after \( or \begin, but not across elements.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", escape(text))


def _more(number: int, what: str) -> str:
    return f"<p>{number:,} more {what} not shown.</p>" if number > 0 else ""


class _Page:
    def __init__(self) -> None:
        self._room = MOST_PICTURES
        self._graphs = [graph for known in _opened if (graph := known())]

    def groups(self, groups: Sequence[tuple[str, str, Sequence[Image]]]) -> str:
        shown = (
            f"<p><b>{_text(title)}</b><br>{_text(passage, 2 * _LONGEST_CAPTION)}</p>"
            + self.gallery(images)
            for title, passage, images in groups[:_MOST_GROUPS]
        )
        return "".join(shown) + _more(len(groups) - _MOST_GROUPS, "results")

    def gallery(self, images: Sequence[Image]) -> str:
        shown = images[: self._room]
        self._room -= len(shown)
        figures = "".join(read_ahead(self._figure, shown, _AT_ONCE))
        row = figures and f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>'
        return row + _more(len(images) - len(shown), "pictures")

    def _figure(self, image: Image) -> str:
        picture = "<i>No open graph has this picture.</i>"
        if data := self._thumbnail(image.id):
            source = f"data:image/jpeg;base64,{b64encode(data).decode()}"
            picture = f'<img src="{source}" alt="{escape(image.caption[:_LONGEST_CAPTION])}">'
        return (
            f'<figure style="margin:0;width:{_SIZE}px;overflow-wrap:anywhere">{picture}'
            f"<figcaption>{_text(image.caption, _LONGEST_CAPTION)}<br>"
            f"<small>{_text(image.credit)}</small></figcaption></figure>"
        )

    def _thumbnail(self, image_id: str) -> bytes | None:
        for graph in self._graphs:
            try:
                return graph.thumbnail(image_id, _SIZE)
            except (NotFoundError, InvalidInputError):
                continue
            except Exception:  # It is closed or out of reach, and each transport says so its way.
                self._graphs = [other for other in self._graphs if other is not graph]
        return None
