"""Puts an article's pictures into the blob store."""

import base64
import binascii
import re
from collections.abc import Callable
from urllib.parse import unquote_to_bytes

from aspectkg.articles import Article, Harvest
from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError
from aspectkg.settings import check_size
from aspectkg_crawler.problems import LeftOutError, problem

ReadPicture = Callable[[str, int], bytes]
"""Takes a placement's location and the most bytes allowed. Raises `InvalidInputError`."""

_WEB_PAGE = re.compile(r"https?://", re.IGNORECASE)


def is_data_uri(location: str) -> bool:
    return location[:5].lower() == "data:"


def _read_data_uri(uri: str, limit: int) -> bytes:
    header, _, payload = uri.partition(",")
    data = unquote_to_bytes(payload)
    if header.lower().endswith(";base64"):
        try:
            data = base64.b64decode(data + b"==")
        except binascii.Error:
            raise LeftOutError("broken", "Its data: URI is not valid base64.") from None
    check_size(len(data), limit, "max_image_bytes")
    return data


class ImageCollector:
    def __init__(self, blobs: BlobStore, max_bytes: int) -> None:
        self._blobs = blobs
        self._max_bytes = max_bytes

    def collect(self, article: Article, read: ReadPicture) -> Harvest:
        """Sets each placement's `image_id`, or reports why it stays empty."""
        harvest = Harvest(article=article)
        ids: dict[str, str] = {}
        for placement in article.placements():
            location = placement.location
            inline = is_data_uri(location)
            if location not in ids:
                try:
                    data = (_read_data_uri if inline else read)(location, self._max_bytes)
                except InvalidInputError as error:
                    ids[location] = ""
                    item = f"{article.title}: {placement.file[:300]}"
                    harvest.problems.append(problem("image", item, error))
                else:
                    ids[location] = self._blobs.put_image(data)
            placement.image_id = ids[location]
            if inline:
                placement.location = location.partition(",")[0][:100]
            # This is shown to everyone as a link: never a local path, never a script.
            if not _WEB_PAGE.match(placement.source_url):
                placement.source_url = ""
        return harvest
