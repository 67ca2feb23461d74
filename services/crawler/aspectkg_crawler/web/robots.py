"""What the owner of a third-party site allows: robots.txt and opt-out headers."""

import re
import threading
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field

import httpx
from cachetools import TTLCache
from protego import Protego

from aspectkg_crawler.web.replies import FetchError

AGENT = "AspectKG"
MAX_ROBOTS_BYTES = 512 * 1024
"""RFC 9309 asks to read at least 500 KiB, and to keep the rules for a day at most."""
_KEEP_SECONDS = 24 * 3600
_KEPT_SITES = 4096
_LONGEST_CRAWL_DELAY = 120
_OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
# Before a colon, any other word names the agent that the following directives are for.
_WITH_VALUE = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}


@dataclass
class _Site:
    lock: threading.Lock = field(default_factory=threading.Lock)
    rules: Protego | None = None


class Robots:
    def __init__(self, download: Callable[[httpx.URL], bytes]) -> None:
        self._download = download
        self._lock = threading.Lock()
        self._sites: MutableMapping[httpx.URL, _Site] = TTLCache(_KEPT_SITES, _KEEP_SECONDS)

    def admit(self, url: httpx.URL) -> float:
        """Raise unless robots.txt allows `url`. Returns the site's Crawl-delay, or 0."""
        rules = self._rules(url.copy_with(raw_path=b"/robots.txt"))
        if not rules.can_fetch(str(url), AGENT):
            raise FetchError("refused", f"The robots.txt of {url.host} disallows it.")
        delay = rules.crawl_delay(AGENT) or 0
        if delay > _LONGEST_CRAWL_DELAY:
            raise FetchError(
                "refused", f"The robots.txt of {url.host} asks for {delay:g} seconds between calls."
            )
        return delay if delay > 0 else 0

    def _rules(self, url: httpx.URL) -> Protego:
        with self._lock:
            site = self._sites.setdefault(url, _Site())
        with site.lock:
            if site.rules is None:
                site.rules = Protego.parse(self._text(url))
            return site.rules

    def _text(self, url: httpx.URL) -> str:
        """A site without the file allows everything; one that cannot serve it, nothing yet."""
        try:
            return self._download(url).decode("utf-8-sig", errors="replace")
        except FetchError as error:
            if error.reason in ("missing", "broken"):
                return ""
            if error.reason == "failed":
                raise FetchError("failed", f"robots.txt could not be read. {error}") from error
            raise


def check_opt_out(headers: httpx.Headers, host: str) -> None:
    if "1" in headers.get_list("tdm-reservation", split_commas=True):
        raise FetchError("refused", f"{host} opts out with tdm-reservation.")
    for line in headers.get_list("x-robots-tag"):
        is_for_us = True
        for part in line.lower().split(","):
            named = re.fullmatch(r"\s*([\w*.-]+)\s*:(.*)", part)
            if named and named[1] not in _WITH_VALUE:
                is_for_us, part = named[1] in (AGENT.lower(), "*"), named[2]
            # `max-image-preview: none` is a value, and not the directive `none`.
            found = _OPT_OUTS.intersection(re.sub(r":\s*\S*", " ", part).split())
            if is_for_us and found:
                raise FetchError("refused", f"{host} opts out with X-Robots-Tag: {min(found)}.")
