"""Turning what a caller gives into a build: an upload, a refresh, or a retry."""

import io
import secrets
import zipfile
from collections.abc import Sequence
from pathlib import PurePosixPath

from aspectkg.articles import Retry
from aspectkg.blobs import BlobStore
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import CHOICES, WebRequest
from aspectkg.interfaces import Metadata
from aspectkg.jobs import ACTIVE, Job, JobRequest
from aspectkg.names import digest, page_url
from aspectkg.uploads import upload_key


def store_upload(blobs: BlobStore, name: str, data: bytes) -> str:
    if not name.lower().endswith(".zip"):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(PurePosixPath(name).name or "file", data)
        data = packed.getvalue()
    upload = f"{digest(name)}-{secrets.token_hex(8)}"
    blobs.put(upload_key(upload), data)
    return upload


def retry_request(job: Job, failures: Sequence[Retry]) -> JobRequest:
    """Only what failed or, if the job did not finish, all of it: the rest is then unchanged."""
    request = job.request
    if job.status in ACTIVE:
        raise InvalidInputError(f"The job {job.id} is still {job.status}.")
    if job.status != "done":
        return request
    if not failures:
        raise InvalidInputError(f"The job {job.id} has no failure that could go better.")
    types: dict[str, set[str]] = {}
    for failure in (failure for failure in failures if not failure.source):
        types.setdefault(failure.entity, set()).update(failure.types)
    whole = types.pop("", set())
    web = request.web and request.web.model_copy(
        update={
            "entities": list(types),
            "known_types": {entity: sorted(names) for entity, names in types.items() if names},
            "types": [kind for kind in request.web.types if kind.name in whole],
        }
    )
    sources = list(dict.fromkeys(failure.source for failure in failures if failure.source))
    refresh = request.refresh and bool(types)
    return request.model_copy(
        update={"sources": sources, "web": web, "upload": "", "refresh": refresh}
    )


def to_refresh(web: WebRequest, metadata: Metadata) -> WebRequest:
    """Turns the names of entities into the URLs by which their live pages are stored."""
    if web.types or web.model_dump(include=CHOICES) != WebRequest().model_dump(include=CHOICES):
        raise InvalidInputError(
            "A refresh keeps each entity's own options, and takes no types. "
            "To change them, build without --refresh."
        )
    live = {url for request in metadata.live_requests() for url in request.entities}
    urls = []
    for name in web.entities:
        pages = [] if name in live else metadata.entity(metadata.find_entity(name).id).articles
        own = live & {name, *(u for p in pages for u in (page_url(p.site, p.title), p.url))}
        if not own:
            raise InvalidInputError(
                f"{name!r} did not come from the web. Build it without --refresh."
            )
        urls += sorted(own)
    return web.model_copy(update={"entities": urls})


def without_contact(job: Job) -> Job:
    """One caller's address is not for the others to read."""
    web = job.request.web and job.request.web.model_copy(update={"contact": ""})
    return job.model_copy(update={"request": job.request.model_copy(update={"web": web})})
