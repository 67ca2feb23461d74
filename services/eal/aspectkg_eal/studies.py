"""The `train` and `evaluate` jobs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from aspectkg.eal_dataset import Example, read_examples
from aspectkg.errors import ErrorInfo, InvalidInputError
from aspectkg.interfaces import Embedder, JobStore, Metadata
from aspectkg.jobs import JobCounts, JobItem, JobRequest, Learner, Report
from aspectkg.linking import Failure
from aspectkg.mining.cases import Case, Kind
from aspectkg.mining.documents import Document
from aspectkg.names import fold
from aspectkg.settings import Settings
from aspectkg_eal import cases, samples, training
from aspectkg_eal.encoding import Encoder
from aspectkg_eal.evaluation import Evaluation, held_out_models
from aspectkg_eal.library import Library
from aspectkg_eal.model import LinkModel
from aspectkg_eal.paper import WordVectors
from aspectkg_eal.samples import Sample
from aspectkg_eal.word2vec import read_word_vectors


class Study:
    def __init__(
        self,
        job_id: str,
        request: JobRequest,
        jobs: JobStore,
        metadata: Metadata,
        library: Library,
        encoder: Encoder,
        settings: Settings,
    ) -> None:
        self._record = partial(jobs.record, job_id)
        self._request = request
        self._metadata = metadata
        self._library = library
        self._encoder = encoder
        self._settings = settings
        self._notes: list[str] = []

    def train(self, current: LinkModel) -> tuple[LinkModel, Report]:
        learners: Sequence[Learner] = self._request.learners or get_args(Learner)
        model, report = training.train(self._samples(only_known=False), learners, current)
        report.notes[:0] = self._notes
        return model, report

    def evaluate(self, current: LinkModel, embedder: Embedder) -> Report:
        word_vectors: WordVectors = embedder.embed_words
        if file := self._request.word_vectors:
            word_vectors = partial(read_word_vectors, Path(file))
            word_vectors([])  # A bad file is refused before the long work.
        found = self._samples(only_known=bool(self._metadata.entities("", [], 1, 0).total))
        training.require_enough(found)
        linkers = {"in use": {sample.case.document.entity_id: current for sample in found}}
        for learner in self._request.learners or ["softmax"]:
            linkers[learner] = held_out_models(found, learner, current)
            self._record()
        kinds: defaultdict[Kind, list[Sample]] = defaultdict(list)
        for sample in found:
            kinds[sample.case.kind].append(sample)
        tables = []
        for kind, own in kinds.items():
            if len({sample.case.document.entity_id for sample in own}) < training.FOLDS:
                self._notes.append(f"The {len(own)} {kind} are about too few entities to score.")
                continue
            evaluation = Evaluation(own, word_vectors)
            tables += [evaluation.methods(linkers), evaluation.feature_counts(self._record)]
        self._notes.append(
            "Rows are cross-validated by entity, but for the model in use, which is taken as it is "
            "and may have been trained on these examples."
        )
        return Report(tables=tables, notes=self._notes)

    def _samples(self, only_known: bool) -> list[Sample]:
        limit = self._request.limit
        if self._request.sources:
            found = list(islice(self._read(only_known), limit + 1))
        else:
            found = cases.mine(self._metadata, self._library, limit + 1)
        if len(found) > limit:
            self._notes.append(f"Only the first {limit:,} examples are used; --limit raises that.")
        return samples.collect(
            found[:limit],
            self._library,
            self._encoder,
            lambda n: self._record(counts=JobCounts(examples=n)),
        )

    def _read(self, only_known: bool) -> Iterator[Case]:
        """Streams records, joined to the graph's entities and aspects by title and heading."""
        seen, shared, aspects = set(), set(), {}
        read = joined = 0
        documents: dict[str, Document] = {}
        try:
            for example in self._examples():
                document = self._library.of_example(example)
                document = documents.get(document.key, document)
                known = self._library.known_as(example)
                read += 1
                seen.add(document.entity_id)
                if known:
                    joined += 1
                    shared.add(document.entity_id)
                    if document.key not in documents:
                        own = {fold(a.path[0]) for a in self._metadata.aspects(known)}
                        for section in (document.sections[top] for top in document.tops):
                            aspects[section.anchors[0]] = fold(section.path[0]) in own
                if known or not only_known:
                    documents[document.key] = document
                    try:
                        yield cases.of_example(example, document)
                    except InvalidInputError as error:
                        self._problem(error.info)
        finally:
            if only_known:
                self._notes.append(
                    f"The graph has {len(shared):,} of the {len(seen):,} entities read, and "
                    f"{sum(aspects.values()):,} of their {len(aspects):,} aspects. Their "
                    f"{joined:,} of {read:,} records are scored."
                )
        if only_known and not joined:
            raise InvalidInputError(
                f"The graph has none of the {len(seen):,} entities in these records. "
                "Build them into it, or evaluate without a graph."
            )

    def _examples(self) -> Iterator[Example]:
        for source in self._request.sources:
            for example in read_examples(Path(source), self._settings.max_page_bytes):
                if isinstance(example, Failure):
                    self._problem(example.error)
                else:
                    yield example

    def _problem(self, error: ErrorInfo) -> None:
        reason = "too_large" if error.code == "too_large" else "broken"
        item = JobItem(
            kind="record", item="", status="problem", reason=reason, message=error.message
        )
        self._record([item])
