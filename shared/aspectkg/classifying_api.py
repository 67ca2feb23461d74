"""Classifying records: the services' interfaces and the public API."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Protocol

from aspectkg.classifying import Classification, Described, KnowledgeFiles, Scheme, classify_all
from aspectkg.errors import InvalidInputError, checked
from aspectkg.job_api import Jobs, OnProgress
from aspectkg.jobs import EXAMPLES_PER_STUDY, AttributeStudy, Job, JobRequest, Report
from aspectkg.sources import Source, absolute
from aspectkg.vectors import Vectors


class MultilingualEncoder(Protocol):
    def multilingual_model(self) -> str:
        """The model's identity. Loads nothing."""

    def embed_multilingual(self, texts: Sequence[str]) -> Vectors:
        """A long text is chunked and averaged, never cut."""


class RecordClassifier(Protocol):
    def classify(self, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        """One batch, in which each answer depends on its record alone."""

    def study(self, job_id: str, request: JobRequest) -> Report:
        """Runs a job of kind `knowledge`, or trains or evaluates the task `attributes`."""


class Classifying(Jobs):
    """The part of `Graph` that chooses among allowed values."""

    @abstractmethod
    def classify_batch(self, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
        """Up to 256 records. Each answer depends on its record and the scheme alone."""

    def classify(
        self, records: Iterable[str | Described], scheme: Scheme | Sequence[str]
    ) -> list[Classification]:
        """An answer for each text or record, given a scheme or only labels. Stores nothing."""
        if isinstance(records, str) or isinstance(scheme, str):
            raise InvalidInputError("Give a list of texts, and a scheme or a list of labels.")
        asked = scheme if isinstance(scheme, Scheme) else checked(Scheme, labels=list(scheme))
        described = [checked(Described, texts=[r]) if isinstance(r, str) else r for r in records]
        return classify_all(self.classify_batch, asked, described)

    def index_knowledge(
        self,
        *,
        thesaurus: Source | None = None,
        conceptnet: Source | None = None,
        numberbatch: Source | None = None,
        wordnet: Source | None = None,
        language: str = "en",
    ) -> list[str]:
        """Indexes each file, unless that has been done, and gives the ids for a `Scheme`."""
        given = {
            "thesaurus": thesaurus,
            "conceptnet": conceptnet,
            "numberbatch": numberbatch,
            "wordnet": wordnet,
        }
        paths = {kind: absolute(path)[0] for kind, path in given.items() if path}
        if not paths:
            return []
        files = checked(KnowledgeFiles, language=language, **paths)
        job = self._run(JobRequest(kind="knowledge", knowledge=files), None)
        if not (job.report and job.report.model):
            raise InvalidInputError(f"The indexing was {job.status}.")
        return list(job.report.model["knowledge"])

    def study_attribute(
        self,
        property: str,
        scheme: Scheme,
        datasets: Source | Iterable[Source] = (),
        *,
        text_columns: Sequence[str] = ("text",),
        collection: str | None = None,
        train: bool = False,
        limit: int = EXAMPLES_PER_STUDY,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Scores the classifier on a column of tables, or on a property of the graph's records.

        With `train`, a head that wins is adopted for this scheme.
        """
        attribute = checked(
            AttributeStudy,
            property=property,
            scheme=scheme,
            collection=collection or "",
            text_columns=text_columns,
        )
        request = JobRequest(
            kind="train" if train else "evaluate",
            task="attributes",
            sources=absolute(datasets),
            attribute=attribute,
            limit=limit,
        )
        return self._run(request, on_progress)
