"""Which of a page's images are pictures of its subject, and which wiki files they show."""

import re
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from aspectkg.articles import Placement
from aspectkg_crawler.wiki.captions import Captions
from aspectkg_crawler.wiki.titles import page_url, title_in

_GENERATED = re.compile(r"/media/math/|/math/[0-9a-f]/|/score/|/wikihiero/|^data:|/static/images/")
_UPLOAD_PATH = re.compile(r"/[0-9a-f]/[0-9a-f]{2}/([^/\s]+)")
_THUMBNAIL_PREFIX = re.compile(
    r"^(?:lossy-|lossless-)?(?:page\d+-)?(?:lang[a-z-]+?-)?(\d{1,5})px-(?:seek=\d+-|-)?"
)
_ADDED_EXTENSIONS = re.compile(
    r"(\.(?:svg|tiff?|pdf|djvu|webm|ogv|ogg|xcf|jpe?g|png|gif|webp))(?:\.(?:png|jpg|webp))+$",
    re.IGNORECASE,
)
# Infoboxes show these at a picture's size: stand-ins, ornaments and the pieces of a team's strip.
_DECORATION = re.compile(
    r"Replace this image|No image|Picto infobox|Kit (?:body|shorts|socks|left arm|right arm)"
    r"|(?:Blank|Transparent|Spacer)\.",
)
_FILE_LINK_CLASSES = frozenset(("image", "mw-file-description"))

# Sizes in pixels, as displayed.
_ICON = 50
_STRIP = 32
_WIDE = 125


class PictureReader:
    def __init__(self, article_path: str) -> None:
        self._article_path = article_path
        self._captions = Captions()

    def placements(self, images: list[LexborNode]) -> list[Placement]:
        # A lazily loaded image is in the page twice: as a placeholder, and inside `noscript`.
        found: dict[tuple[str, str], Placement] = {}
        for image in images:
            if placement := self._placement(image):
                found.setdefault((placement.location, placement.caption), placement)
        return list(found.values())

    def _placement(self, image: LexborNode) -> Placement | None:
        attributes = {name: value for name, value in image.attributes.items() if value}
        attributes |= {name[5:]: value for name, value in attributes.items() if name[:5] == "data-"}
        location = attributes.get("poster" if image.tag == "video" else "src", "")
        if not location or _GENERATED.search(location):
            return None
        if _is_icon(attributes, location) and not self._captions.is_framed(image):
            return None
        link = _enclosing_link(image)
        file = _file_name(attributes, link, location)
        if _DECORATION.match(file):
            return None
        return Placement(
            file=file,
            location=location,
            caption=self._captions.of(image) or _tooltip(link),
            alt=" ".join(attributes.get("alt", "").split()),
            source_url=""
            if "/timeline/" in location
            else page_url(self._article_path, f"File:{file}"),
        )


def _is_icon(attributes: dict[str, str], location: str) -> bool:
    """Small, or a short strip such as a medal's ribbon. An image of unknown size is neither."""
    width, height = _pixels(attributes.get("width")), _pixels(attributes.get("height"))
    if not width and (scaled := _THUMBNAIL_PREFIX.match(location.rpartition("/")[2])):
        width = int(scaled[1])
    if not width and not height:
        return False
    width, height = width or height, height or width
    return max(width, height) <= _ICON or (min(width, height) <= _STRIP and width < _WIDE)


def _pixels(size: str | None) -> int:
    digits = re.fullmatch(r"(\d{1,6})(?:\.\d*)?(?:px)?", size or "")
    return int(digits[1]) if digits else 0


def _enclosing_link(image: LexborNode) -> dict[str, str | None]:
    parent = image.parent
    if parent is not None and parent.tag in ("noscript", "picture"):
        parent = parent.parent
    return parent.attributes if parent is not None and parent.tag == "a" else {}


def _tooltip(link: dict[str, str | None]) -> str:
    """An image without a frame shows its caption as a tooltip."""
    return " ".join((link.get("title") or "").split())


def _file_name(attributes: dict[str, str], link: dict[str, str | None], location: str) -> str:
    """Mirrors, browsers and archives rename what they save, so the saved name comes last."""
    describes_file = not _FILE_LINK_CLASSES.isdisjoint((link.get("class") or "").split())
    for href in (attributes.get("resource"), link.get("href") if describes_file else None):
        if href and not href.endswith(".html") and (name := title_in(href).partition(":")[2]):
            return name
    for address in (attributes.get("srcset", ""), location):
        if uploaded := _UPLOAD_PATH.search(address.partition("?")[0]):
            return unquote(uploaded[1]).replace("_", " ")
    name = unquote(location.partition("?")[0].rpartition("/")[2])
    return _ADDED_EXTENSIONS.sub(r"\1", _THUMBNAIL_PREFIX.sub("", name)).replace("_", " ")
