"""Starting jobs and following them: the public API."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from aspectkg.harvesting import Estimate, WebRequest
from aspectkg.jobs import (
    ACTIVE,
    EXAMPLES_PER_STUDY,
    FineTuning,
    Job,
    JobItemPage,
    JobPage,
    JobRequest,
    Learner,
    StudyTask,
)
from aspectkg.names import Names, as_list
from aspectkg.sources import Source, absolute, is_on_the_web, listed

JOBS_PER_PAGE = 100

OnProgress = Callable[[Job], None]


def _illustrated(study: JobRequest) -> JobRequest:
    """Adds the pictures beside a study's files to its sources, so that they travel with them."""
    from aspectkg.formats import coco_files, image_pairs

    scores_results = study.kind == "evaluate" and len(study.sources) > 1
    if study.task == "similarity":
        study.sources = image_pairs.with_folders(study.sources)
    elif study.task == "objects" and not scores_results:
        study.sources = coco_files.with_pictures(study.sources)
    return study


class Jobs(ABC):
    """The part of `Graph` that does long work. A method with `on_progress` waits for its job."""

    @abstractmethod
    def submit(self, request: JobRequest) -> Job:
        """Starts a job and returns at once."""

    @abstractmethod
    def submit_retry(self, job_id: str) -> Job: ...

    @abstractmethod
    def upload(self, name: str, data: bytes) -> str:
        """Keeps a source file, or a `.zip` of sources, for one build. Returns `JobRequest.upload`.

        Records replace those that were uploaded under the same name.
        """

    @abstractmethod
    def estimate(self, request: WebRequest) -> Estimate:
        """The requests and time that a harvest would take. Stores and downloads nothing."""

    @abstractmethod
    def job(self, job_id: str) -> Job: ...

    @abstractmethod
    def jobs(self, *, limit: int = JOBS_PER_PAGE, offset: int = 0) -> JobPage:
        """Jobs, newest first."""

    @abstractmethod
    def job_items(
        self, job_id: str, *, limit: int = JOBS_PER_PAGE, offset: int = 0
    ) -> JobItemPage: ...

    @abstractmethod
    def cancel(self, job_id: str) -> Job:
        """Stops a job at its next step. What it has stored stays."""

    def build(
        self,
        sources: Source | Iterable[Source] = (),
        *,
        web: WebRequest | None = None,
        offline: bool = False,
        refresh: bool = False,
        correct: bool = True,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Adds articles and their images. Bad items are listed in the result, never raised.

        A source that is no path is a title, id or URL, harvested with the options in `web`.
        """
        given = listed(sources)
        local = given if offline else [source for source in given if not is_on_the_web(source)]
        web = (web or WebRequest()).naming(() if offline else given)
        request = JobRequest(
            kind="build",
            sources=absolute(local),
            web=web if web.entities or web.types or refresh else None,
            offline=offline,
            refresh=refresh,
            correct=correct,
        )
        return self._run(request, on_progress)

    def correct(
        self,
        entities: Names = (),
        *,
        dry_run: bool = False,
        undo: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Hides or moves searched images that don't belong. The job's items give the reasons."""
        request = JobRequest(kind="correct", entities=as_list(entities), dry_run=dry_run, undo=undo)
        return self._run(request, on_progress)

    def save_assigned(
        self,
        entity: str,
        files: Source | Iterable[Source],
        *,
        types: Names = (),
        best_guess: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Adds pictures to the graph, each in the aspect that `assign` puts first."""
        request = JobRequest(
            kind="assign",
            sources=absolute(files),
            entities=[entity],
            types=as_list(types),
            best_guess=best_guess,
        )
        return self._run(request, on_progress)

    def detect(
        self,
        entities: Names = (),
        *,
        imports: Source | Iterable[Source] = (),
        min_confidence: float | None = None,
        refresh: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Stores the objects in the images that the detector has yet to look at.

        `imports` are COCO files to store instead, and folders with the pictures that they name.
        """
        request = JobRequest(
            kind="detect",
            entities=as_list(entities),
            sources=absolute(imports),
            min_confidence=min_confidence,
            refresh=refresh,
        )
        return self._run(request, on_progress)

    def retry(self, job_id: str, *, on_progress: OnProgress | None = None) -> Job:
        """Runs a new job for only what failed in an earlier one."""
        return self._own(self.submit_retry(job_id), on_progress)

    def index(self, *, on_progress: OnProgress | None = None) -> Job:
        """Prepares every entity for linking now, and not at its first use."""
        return self._run(JobRequest(kind="index"), on_progress)

    def train(
        self,
        datasets: Source | Iterable[Source] = (),
        *,
        task: StudyTask = "linking",
        learners: Sequence[Learner] = (),
        limit: int = EXAMPLES_PER_STUDY,
        fine_tuning: FineTuning | None = None,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Fits a model to these files or the graph, and adopts it if it wins."""
        request = JobRequest(
            kind="train",
            task=task,
            sources=absolute(datasets),
            learners=list(learners),
            limit=limit,
            fine_tuning=fine_tuning,
        )
        return self._run(_illustrated(request), on_progress)

    def evaluate(
        self,
        datasets: Source | Iterable[Source] = (),
        *,
        task: StudyTask = "linking",
        learners: Sequence[Learner] = (),
        word_vectors: Source | None = None,
        limit: int = EXAMPLES_PER_STUDY,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Scores a model beside the paper's method. The tables are in the job's `report`."""
        request = JobRequest(
            kind="evaluate",
            task=task,
            sources=absolute(datasets),
            learners=list(learners),
            word_vectors=absolute(word_vectors or "")[0],
            limit=limit,
        )
        return self._run(_illustrated(request), on_progress)

    def check(self, *, repair: bool = False, on_progress: OnProgress | None = None) -> Job:
        """Verifies SQL, vectors and files against each other."""
        return self._run(JobRequest(kind="check", repair=repair), on_progress)

    def reembed(self, *, on_progress: OnProgress | None = None) -> Job:
        """Changes the graph over to the model in the settings, from the stored bytes."""
        return self._run(JobRequest(kind="reembed"), on_progress)

    def follow(self, job_id: str, *, on_progress: OnProgress | None = None) -> Job:
        """Waits for a job to end, and raises the error of one that failed."""
        job, pause = self.job(job_id), 0.01
        while job.status in ACTIVE:
            time.sleep(pause)
            pause = min(pause * 1.2, 0.2)
            job = self.job(job_id)
            if on_progress:
                on_progress(job)
        if job.error:
            raise job.error.to_exception()
        return job

    def _run(self, request: JobRequest, on_progress: OnProgress | None) -> Job:
        return self._own(self.submit(self._with_files(request)), on_progress)

    def _own(self, job: Job, on_progress: OnProgress | None) -> Job:
        try:
            return self.follow(job.id, on_progress=on_progress)
        except KeyboardInterrupt:
            self.cancel(job.id)
            raise

    def _with_files(self, request: JobRequest) -> JobRequest:
        """A graph on another machine is sent the files."""
        return request
