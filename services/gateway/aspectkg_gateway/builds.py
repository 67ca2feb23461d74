"""Turning what a caller gives into a build: uploads, and the retry of an earlier job."""

import io
import secrets
import zipfile
from collections.abc import Sequence
from pathlib import PurePosixPath

from aspectkg.articles import Retry
from aspectkg.blobs import BlobStore, upload_key
from aspectkg.errors import InvalidInputError
from aspectkg.jobs import ACTIVE, Job, JobRequest
from aspectkg.names import digest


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
