"""The use cases that start and follow jobs."""

from aspectkg.errors import InvalidInputError
from aspectkg.graph import PAGE_SIZE
from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.jobs import Job, JobItemPage, JobPage, JobRequest
from aspectkg.vectors import IMAGES
from aspectkg_gateway.attributes import require_collection
from aspectkg_gateway.builds import retry_request, store_upload, to_refresh, without_contact
from aspectkg_gateway.checks import MAX_COUNT, require_page, require_text, require_web
from aspectkg_gateway.job_rules import require_coherent
from aspectkg_gateway.use_cases import UseCases


class JobUseCases(UseCases):
    def submit(self, request: JobRequest) -> Job:
        require_coherent(request)
        request = request.model_copy(update={"limit": min(request.limit, MAX_COUNT)})
        if request.kind == "build":
            self._services.space(IMAGES)
        if request.filling:
            require_collection(self, request.filling.collection)
        if request.kind == "assign":
            self._subject(request.entities[0], request.types)
        else:
            request.entities = [self._entity(name).id for name in request.entities]
        if request.refresh and request.web:
            request.web = to_refresh(request.web, self._metadata)
        return without_contact(self._pipeline.submit(request))

    def submit_retry(self, job_id: str) -> Job:
        job = self._job(job_id)
        return self.submit(retry_request(job, self._services.jobs.failures(job.id)))

    def upload(self, name: str, data: bytes) -> str:
        return store_upload(self._services.blobs, require_text("file's name", name), data)

    def estimate(self, request: WebRequest) -> Estimate:
        if not request.entities and not request.types:
            raise InvalidInputError("An estimate needs entities or types on the web.")
        require_web(request)
        return self._services.crawler.estimate(request)

    def job(self, job_id: str) -> Job:
        return without_contact(self._job(job_id))

    def _job(self, job_id: str) -> Job:
        self._pipeline.end_lost_jobs()
        return self._services.jobs.get(require_text("job id", job_id))

    def jobs(self, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobPage:
        require_page(limit, offset)
        self._pipeline.end_lost_jobs()
        page = self._services.jobs.page(limit, offset)
        return page.model_copy(update={"jobs": list(map(without_contact, page.jobs))})

    def job_items(self, job_id: str, *, limit: int = PAGE_SIZE, offset: int = 0) -> JobItemPage:
        require_page(limit, offset)
        return self._services.jobs.items(require_text("job id", job_id), limit, offset)

    def cancel(self, job_id: str) -> Job:
        self._services.jobs.set_status(self.job(job_id).id, "cancelled")
        return self.job(job_id)
