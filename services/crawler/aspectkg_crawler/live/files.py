"""What a wiki or a search engine says of a picture, and whether it may be taken."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser

from aspectkg.articles import UNKNOWN_LICENCE, Placement
from aspectkg.batching import batches
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import WebRequest
from aspectkg_crawler.live.action import TITLES_PER_CALL, ActionApi, ApiError, halves
from aspectkg_crawler.live.replies import Json, dig, objects, text
from aspectkg_crawler.problems import LeftOutError

WIDTH = 500
"""One of the few widths at which Wikimedia makes thumbnails."""
IMAGE_INFO = {
    "prop": "imageinfo",
    "iiprop": "url|size|mime|sha1|extmetadata",
    "iiurlwidth": str(WIDTH),
    "iiextmetadatafilter": "LicenseShortName|LicenseUrl|UsageTerms|Attribution|Artist|NonFree"
    "|Restrictions|DateTimeOriginal|ImageDescription|ObjectName|Categories",
}
CREDIT = ("source_url", "author", "licence", "licence_url", "attribution", "date", "restrictions")
_LONGEST_TEXT = 500
_NON_FREE = re.compile(r"\b(?:NC|ND|fair use|non-?free|sampling)\b", re.IGNORECASE)
_WEB = re.compile(r"https?://[^\s/]", re.IGNORECASE)


@dataclass(frozen=True)
class Picture:
    placement: Placement
    """Its file, caption, credit and download key."""
    url: str
    marked_non_free: bool = False
    categories: str = ""


def plain(html: str) -> str:
    tree = LexborHTMLParser(html)
    # Commons' templates hide machine-readable copies of what they show.
    hidden = 'style, script, [style*="display:none"], [style*="display: none"]'
    while node := tree.css_first(hidden):
        node.decompose()
    for node in tree.css("br, p, div, li, td, th, dd, dt"):
        node.insert_before(" ")
        node.insert_after(" ")
    return shortened(tree.body.text() if tree.body else "")


def shortened(words: str) -> str:
    return " ".join(words.split())[:_LONGEST_TEXT].rstrip()


def web_url(url: str, base: str = "https://") -> str:
    """Empty unless it is an address on the web, since it is fetched or shown as a link."""
    try:
        absolute = urljoin(base, url.strip()) if url else ""
    except ValueError:
        return ""
    return absolute if _WEB.match(absolute) else ""


def wiki_picture(page: Json | None, api_url: str) -> Picture | LeftOutError:
    """A file on Commons is `missing` from the wiki that shows it, and yet has `imageinfo`."""
    info = next(iter(objects(page, "imageinfo")), None)
    if info is None or not (url := web_url(text(info, "thumburl") or text(info, "url"), api_url)):
        return LeftOutError("missing", "The wiki has no such file. It may have been deleted.")
    if text(info, "mime").startswith("audio/") or "/file-type-icons/" in url:
        return LeftOutError("unsupported", "The file is not a picture.")

    def stated(name: str) -> str:
        value = dig(info, "extmetadata", name, "value")
        if isinstance(value, dict):  # By language.
            value = value.get("en") or next((v for k, v in value.items() if k != "_type"), "")
        return text(value)

    file = text(page, "title").partition(":")[2]
    version = text(info, "sha1")
    placement = Placement(
        file=file,
        location="",
        caption=plain(stated("ImageDescription"))
        or plain(stated("ObjectName"))
        or file.rpartition(".")[0],
        source_url=web_url(text(info, "descriptionurl"), api_url),
        author=plain(stated("Artist")),
        licence=plain(stated("LicenseShortName") or stated("UsageTerms")) or UNKNOWN_LICENCE,
        licence_url=web_url(stated("LicenseUrl")),
        attribution=plain(stated("Attribution")),
        date=plain(stated("DateTimeOriginal")),
        restrictions=sorted(set(stated("Restrictions").split("|")) - {""}),
        download=f"{WIDTH}px:{version}:{file}" if version else url,
    )
    non_free = stated("NonFree").strip().lower() not in ("", "false", "0", "no")
    return Picture(placement, url, non_free, stated("Categories"))


def is_thumbnail_error(error: InvalidInputError) -> bool:
    """One file of which the wiki can make no thumbnail fails a whole call."""
    return isinstance(error, ApiError) and error.wiki_code == "urlparamnormal"


def look_up(api: ActionApi, files: Sequence[str]) -> dict[str, Picture | InvalidInputError]:
    found: dict[str, Picture | InvalidInputError] = {}
    waiting = deque(batches(dict.fromkeys(files), TITLES_PER_CALL))
    while waiting:
        batch = waiting.popleft()
        try:
            pages = api.about([f"File:{file}" for file in batch], IMAGE_INFO, "iicontinue")
        except InvalidInputError as error:
            if not is_thumbnail_error(error):
                # Whatever went wrong, it says nothing about the files themselves.
                cause = LeftOutError("failed", f"Its licence could not be looked up: {error}")
                found |= dict.fromkeys(batch, cause)
            elif len(batch) > 1:
                waiting += halves(batch)
            else:
                found[batch[0]] = LeftOutError("unsupported", f"It has no thumbnail. {error}")
        else:
            found |= {file: wiki_picture(pages.find(f"File:{file}"), api.url) for file in batch}
    return found


def withholding(picture: Picture, searched: bool, request: WebRequest) -> LeftOutError | None:
    licence = picture.placement.licence
    if picture.marked_non_free or _NON_FREE.search(licence):
        if not request.allow_non_free:
            return LeftOutError("withheld", f"It is not free to reuse (licence: {licence}).")
    elif searched and licence == UNKNOWN_LICENCE and not request.allow_unknown_licence:
        return LeftOutError("withheld", "It was found by a search, and its licence is unknown.")
    return None
