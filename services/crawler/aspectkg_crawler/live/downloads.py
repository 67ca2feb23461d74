"""Downloads each picture once, and holds it until an article that shows it is handed over."""

import threading
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from aspectkg.blobs import BlobStore
from aspectkg.errors import UnreadableImageError
from aspectkg.names import digest, image_id
from aspectkg.pictures import decode
from aspectkg.settings import Settings
from aspectkg_crawler.live import limits
from aspectkg_crawler.live.client import Client
from aspectkg_crawler.live.files import Picture
from aspectkg_crawler.live.sites import Site
from aspectkg_crawler.web import Limits, Reply

_CHECKED_SIDE = 64


class Downloads:
    """Bytes wait in `folder`, so a merged duplicate or a cancelled job leaves no stray blob."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        blobs: BlobStore,
        folder: Path,
        media_pool: Executor,
        other_pool: Executor,
    ) -> None:
        self._client = client
        self._settings = settings
        self._blobs = blobs
        self._folder = folder
        self._media_pool = media_pool
        self._other_pool = other_pool
        self._lock = threading.Lock()
        self._running: dict[str, Future[str]] = {}
        self._done: dict[str, str] = {}

    def start(self, picture: Picture, site: Site) -> Future[str] | str:
        """The image's id, now or later."""
        key, url = picture.placement.download, picture.url
        budget = limits.media(self._settings, url)
        pool = self._media_pool if budget else self._other_pool
        if not budget and not site.is_wikimedia and urlsplit(url).netloc == site.host:
            budget = list(site.api.limits)
        with self._lock:
            if key not in self._done and key not in self._running:
                self._running[key] = pool.submit(self._download, key, url, budget)
            return self._done.get(key) or self._running[key]

    def read(self, image: str) -> bytes:
        with suppress(FileNotFoundError):
            return (self._folder / image).read_bytes()
        return self._blobs.get_image(image)

    def publish(self, images: Iterable[str]) -> None:
        for image in images:
            if (waiting := self._folder / image).exists():
                self._blobs.put_image(waiting.read_bytes())
                waiting.unlink()

    def _download(self, key: str, url: str, budget: list[Limits]) -> str:
        try:
            data = self._client.get(
                url, self._checked, limits=budget, max_bytes=self._settings.max_image_bytes
            )
            image = image_id(data)
            partial = self._folder / f"{digest(key)}.part"
            partial.write_bytes(data)
            partial.replace(self._folder / image)
            with self._lock:
                self._done[key] = image
            return image
        finally:
            with self._lock:
                del self._running[key]

    def _checked(self, reply: Reply) -> bytes:
        try:
            decode(reply.content, self._settings, min_side=_CHECKED_SIDE)
        except UnreadableImageError as error:
            raise ValueError(str(error)) from None
        return reply.content
