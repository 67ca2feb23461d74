"""A graph behind a URL."""

import random
import ssl
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from aspectkg.curating import ASPECTS_PER_IMAGE, Assignment, CorrectionPage
from aspectkg.domain import (
    AspectDetail,
    AspectList,
    Decision,
    EntityDetail,
    EntityPage,
    Image,
    ImagePage,
    Removal,
    Stats,
    Takedown,
    Verdict,
)
from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError, UnavailableError
from aspectkg.graph import (
    PAGE_SIZE,
    SEARCH_SIZE,
    THUMBNAIL_SIZE,
    AspectName,
    Graph,
    aspect_text,
    require_one_query,
)
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.jobs import Job, JobItemPage, JobPage, JobRequest
from aspectkg.linking import AnnotateRequest, Annotation, Failure, Linking, LinkRequest, Ranking
from aspectkg.names import Names, as_list
from aspectkg.rest.attributes import CollectionsClient
from aspectkg.rest.browsing import BrowsingClient
from aspectkg.rest.classifying import ClassifyingClient
from aspectkg.rest.objects import ObjectsClient
from aspectkg.rest.similarity import ComparingClient
from aspectkg.rest.stored import StoredClient
from aspectkg.rest.wire import (
    AssignRequest,
    Batch,
    EmbedRequest,
    EmbedResponse,
    MoveRequest,
    Results,
    ReviewRequest,
    SearchOptions,
    TextSearch,
    Uploaded,
)
from aspectkg.settings import Settings, load_settings
from aspectkg.uploads import send_files
from aspectkg.vectors import ImageVectors

M = TypeVar("M", bound=BaseModel)

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

# A first query may wait for a model to download.
_TIMEOUT = httpx.Timeout(600, connect=10)
_RETRIES_WHEN_BUSY = 6
_LONGEST_PAUSE = 30


def _segment(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _trust(url: str, authority: Path | None, certificate: str) -> ssl.SSLContext | bool:
    if url.startswith("http://"):
        # Loading the certificates takes longer than a query, and plain HTTP needs none.
        return False
    if certificate:
        # It was issued for the server's public name, so it is matched itself and not by name.
        tls = ssl.create_default_context(cadata=certificate)
        tls.check_hostname = False
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return tls
    try:
        return ssl.create_default_context(cafile=authority) if authority else True
    except OSError as error:
        raise InvalidInputError(f"Can't use ASPECTKG_TLS_AUTHORITY: {error.strerror}.") from None


class Client(
    ComparingClient,
    ObjectsClient,
    BrowsingClient,
    CollectionsClient,
    ClassifyingClient,
    StoredClient,
    Graph,
):
    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        certificate: str = "",
        settings: Settings | None = None,
    ) -> None:
        """`token` and `certificate` are what a server leaves in its graph's folder."""
        settings = settings or load_settings()
        key = token or settings.api_key.get_secret_value().strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInputError("The API key has characters that no key has.")
        self._url = url.rstrip("/")
        self._shares_files = token is not None
        try:
            self._http = httpx.Client(
                base_url=f"{self._url}/v1",
                headers={"Authorization": f"Bearer {key}"} if key else None,
                timeout=_TIMEOUT,
                # A proxy can't reach this machine's loopback, and must not see its token.
                trust_env=not token and httpx.URL(url).host not in LOOPBACK_HOSTS,
                verify=_trust(url, settings.tls_authority, certificate),
            )
        except httpx.InvalidURL as error:
            raise InvalidInputError(f"{url} is not a URL: {error}") from None

    def entities(
        self, query: str = "", *, types: Names = (), limit: int = PAGE_SIZE, offset: int = 0
    ) -> EntityPage:
        return self._get(
            EntityPage, "/entities", query=query, types=as_list(types), limit=limit, offset=offset
        )

    def entity(self, entity: str) -> EntityDetail:
        return self._get(EntityDetail, "/entity", entity=entity)

    def aspects(self, entity: str) -> AspectList:
        return self._get(AspectList, "/aspects", entity=entity)

    def aspect(self, entity: str, aspect: AspectName) -> AspectDetail:
        return self._get(AspectDetail, "/aspect", entity=entity, aspect=aspect_text(aspect))

    def images(
        self,
        entity: str,
        aspect: AspectName | None = None,
        *,
        licences: Names = (),
        limit: int = PAGE_SIZE,
        offset: int = 0,
        text: str | None = None,
        duplicates: bool = False,
        objects: str | None = None,
    ) -> ImagePage:
        return self._get(
            ImagePage,
            "/images",
            entity=entity,
            aspect=aspect_text(aspect),
            licences=as_list(licences),
            limit=limit,
            offset=offset,
            text=text,
            duplicates=duplicates,
            objects=objects,
        )

    def search(
        self,
        text: str | None = None,
        *,
        image: bytes | None = None,
        entity: str | None = None,
        aspect: AspectName | None = None,
        types: Names = (),
        licences: Names = (),
        limit: int = SEARCH_SIZE,
        offset: int = 0,
        rerank: bool = True,
        objects: str | None = None,
    ) -> ImagePage:
        query = require_one_query(text, image, objects)
        options = SearchOptions(
            entity=entity,
            aspect=aspect_text(aspect),
            types=as_list(types),
            licences=as_list(licences),
            limit=limit,
            offset=offset,
            rerank=rerank,
            objects=objects,
        ).model_dump(exclude_none=True)
        if not isinstance(query, bytes):
            return self._post(ImagePage, "/search", TextSearch(text=query, **options))
        return self._call(ImagePage, "POST", "/search/image", params=options, content=query)

    def link_many(self, requests: Sequence[LinkRequest]) -> list[Linking[Image] | Failure]:
        batch = Batch[LinkRequest](requests=list(requests))
        return self._post(Results[Linking[Image]], "/link/batch", batch).results

    def annotate_many(
        self, requests: Sequence[AnnotateRequest]
    ) -> list[Annotation[Image] | Failure]:
        batch = Batch[AnnotateRequest](requests=list(requests))
        return self._post(Results[Annotation[Image]], "/annotate/batch", batch).results

    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]:
        return self._post(
            Results[Ranking], "/rank", Batch[Example](requests=list(examples))
        ).results

    def image(self, image_id: str) -> Image:
        return self._get(Image, f"/images/{_segment(image_id)}")

    def image_bytes(self, image_id: str) -> bytes:
        return self._send("GET", f"/images/{_segment(image_id)}/content")

    def thumbnail(self, image_id: str, size: int = THUMBNAIL_SIZE) -> bytes:
        return self._send("GET", f"/images/{_segment(image_id)}/thumbnail", params={"size": size})

    def embed(self, images: Sequence[bytes]) -> ImageVectors:
        return self._post(EmbedResponse, "/embed", EmbedRequest(images=list(images))).to_vectors()

    def review(
        self, entity: str, image_id: str, verdict: Verdict | None, aspect: AspectName | None = None
    ) -> Decision:
        request = ReviewRequest(
            entity=entity, aspect=aspect_text(aspect), image_id=image_id, verdict=verdict
        )
        return self._post(Decision, "/review", request)

    def assign(
        self,
        entity: str,
        images: Sequence[bytes],
        *,
        types: Names = (),
        limit: int = ASPECTS_PER_IMAGE,
        best_guess: bool = False,
    ) -> list[Assignment | Failure]:
        request = AssignRequest(
            entity=entity,
            images=list(images),
            types=as_list(types),
            limit=limit,
            best_guess=best_guess,
        )
        return self._post(Results[Assignment], "/assign", request).results

    def corrections(
        self, entity: str | None = None, *, limit: int = PAGE_SIZE, offset: int = 0
    ) -> CorrectionPage:
        return self._get(CorrectionPage, "/corrections", entity=entity, limit=limit, offset=offset)

    def move(
        self, entity: str, image_id: str, to: AspectName, aspect: AspectName | None = None
    ) -> Decision:
        request = MoveRequest(
            entity=entity, image_id=image_id, to=aspect_text(to), aspect=aspect_text(aspect)
        )
        return self._post(Decision, "/move", request)

    def remove(self, entity: str) -> Removal:
        return self._call(Removal, "DELETE", "/entity", params={"entity": entity})

    def remove_image(self, image_id: str) -> Takedown:
        return self._call(Takedown, "DELETE", f"/images/{_segment(image_id)}")

    def stats(self) -> Stats:
        return self._get(Stats, "/stats")

    def submit(self, request: JobRequest) -> Job:
        return self._post(Job, "/jobs", request)

    def submit_retry(self, job_id: str) -> Job:
        return self._call(Job, "POST", f"/jobs/{_segment(job_id)}/retry")

    def upload(self, name: str, data: bytes) -> str:
        return self._call(Uploaded, "POST", "/uploads", params={"name": name}, content=data).upload

    def _with_files(self, request: JobRequest) -> JobRequest:
        return request if self._shares_files else send_files(self, request)

    def estimate(self, request: WebRequest) -> Estimate:
        return self._post(Estimate, "/estimate", request)

    def job(self, job_id: str) -> Job:
        return self._get(Job, f"/jobs/{_segment(job_id)}")

    def jobs(self, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobPage:
        return self._get(JobPage, "/jobs", limit=limit, offset=offset)

    def job_items(self, job_id: str, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobItemPage:
        return self._get(JobItemPage, f"/jobs/{_segment(job_id)}/items", limit=limit, offset=offset)

    def cancel(self, job_id: str) -> Job:
        return self._call(Job, "POST", f"/jobs/{_segment(job_id)}/cancel")

    def close(self) -> None:
        self._http.close()

    def _get(self, shape: type[M], path: str, **params: object) -> M:
        given = {name: value for name, value in params.items() if value is not None}
        return self._call(shape, "GET", path, params=given)

    def _post(self, shape: type[M], path: str, body: BaseModel) -> M:
        headers = {"Content-Type": "application/json"}
        try:
            content = body.model_dump_json()
        except ValueError as error:
            raise InvalidInputError(f"The request can't be sent: {error}") from None
        return self._call(shape, "POST", path, content=content, headers=headers)

    def _call(self, shape: type[M], method: str, path: str, **options: Any) -> M:
        try:
            return shape.model_validate_json(self._send(method, path, **options))
        except ValidationError:
            raise UnavailableError(f"{self._url} does not answer as AspectKG does.") from None

    def _send(self, method: str, path: str, **options: Any) -> bytes:
        try:
            response = self._http.request(method, path, **options)
            for attempt in range(_RETRIES_WHEN_BUSY):
                if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                    break
                asked = response.headers.get("retry-after", "")
                pause = int(asked) if asked.isdecimal() else 1
                if pause > _LONGEST_PAUSE:
                    break
                # Callers that were refused together must not come back together.
                time.sleep(pause + random.uniform(0, attempt / 2))
                response = self._http.request(method, path, **options)
        except (httpx.InvalidURL, UnicodeEncodeError) as error:
            raise InvalidInputError(f"The request can't be sent: {error}") from None
        except httpx.HTTPError as error:
            raise UnavailableError(f"Can't reach {self._url}: {error}") from None
        if response.is_success:
            return response.content
        try:
            reported = Failure.model_validate_json(response.content).error
        except ValidationError:
            status = f"{response.status_code} {response.reason_phrase}"
            raise UnavailableError(f"{self._url} answered {status}.") from None
        raise reported.to_exception()
