"""A build's input as one stream: local sources, an upload, the live web, and a refresh."""

import io
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from aspectkg.articles import Harvest, Problem, Retry
from aspectkg.batching import IMAGES_PER_CALL
from aspectkg.blobs import upload_key
from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from aspectkg.harvesting import CHOICES, WebRequest
from aspectkg.interfaces import Services
from aspectkg.jobs import JobRequest
from aspectkg.settings import MIB

_HARVESTS_PER_BATCH = 32
_MOST_UNPACKED_BYTES = 1024 * MIB
_MOST_UNPACKED_FILES = 100_000


def harvest(services: Services, request: JobRequest) -> Generator[list[Harvest], None, None]:
    """Yields batches of about one call to the embedder, or less when the web keeps it waiting."""
    batch: list[Harvest] = []
    images = 0
    with closing(_read(services, request)) as items:
        for item in items:
            batch.append(item)
            images += len(item.article.image_ids()) if item.article else 0
            waiting = not item.article and not item.problems
            if waiting or images >= IMAGES_PER_CALL or len(batch) == _HARVESTS_PER_BATCH:
                yield batch
                batch, images = [], 0
    yield batch


def _read(services: Services, request: JobRequest) -> Generator[Harvest, None, None]:
    if request.upload:
        yield from _uploaded(services, request)
    else:
        for source in request.sources:
            for item in services.crawler.read(source, request.offline):
                for problem in item.problems:
                    if problem.reason in ("missing", "broken"):
                        problem.retry = Retry(source=source)
                yield item
    for web in web_requests(services, request):
        try:
            for item in services.crawler.harvest(web):
                if item.article:
                    item.article.choices = web.model_dump(include=CHOICES)
                yield item
        except InvalidInputError as error:
            asked = ", ".join([*web.entities, *(kind.name for kind in web.types)][:3])
            yield _refusal(asked, error)


def web_requests(services: Services, request: JobRequest) -> Iterator[WebRequest]:
    """A refresh repeats the choices with which each entity was harvested."""
    web = request.web or WebRequest()
    if request.refresh:
        only = set(web.entities)
        for earlier in services.metadata.live_requests():
            if entities := [name for name in earlier.entities if not only or name in only]:
                yield earlier.model_copy(update={"entities": entities, "contact": web.contact})
    elif web.entities or web.types:
        yield web


def _refusal(item: str, error: Exception) -> Harvest:
    problem = Problem(kind="source", item=item, reason="unsupported", message=str(error))
    return Harvest(problems=[problem])


def _uploaded(services: Services, request: JobRequest) -> Iterator[Harvest]:
    with TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        try:
            _unpack(services.blobs.get(upload_key(request.upload)), root)
        except (InvalidInputError, NotFoundError) as error:
            yield _refusal("The upload", error)
            return
        entries = [path for path in root.iterdir() if path.name != "__MACOSX"]
        paths = [(root / name).resolve() for name in request.sources]
        # Records are known by their path, which must be the same each time they are uploaded.
        stable = f"upload:{request.upload.partition('-')[0]}"
        for path in paths or (entries if len(entries) == 1 else [root]):
            if not path.is_relative_to(root):
                yield _refusal("The upload", InvalidInputError("A source lies outside it."))
                continue
            for item in services.crawler.read(str(path), True):
                if item.article:
                    item.article.part = item.article.part.replace(str(root), stable)
                for problem in item.problems:
                    problem.item = problem.item.replace(str(root), "upload")
                    problem.message = problem.message.replace(str(root), "upload")
                yield item


def _unpack(data: bytes, folder: Path) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > _MOST_UNPACKED_BYTES or len(members) > _MOST_UNPACKED_FILES:
                raise TooLargeError(
                    f"It unpacks to over {_MOST_UNPACKED_BYTES:,} bytes or "
                    f"{_MOST_UNPACKED_FILES:,} files."
                )
            # zipfile keeps every name inside the folder, and makes no links.
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InvalidInputError(f"It can't be unpacked: {error}") from None
