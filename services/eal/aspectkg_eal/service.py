"""The `Linker` interface: ranks aspects for texts, records and the mentions in a text."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeVar

from aspectkg.blobs import BlobStore
from aspectkg.domain import Name
from aspectkg.eal_dataset import Example
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.interfaces import Embedder, JobStore, Metadata, VectorStore
from aspectkg.jobs import JobRequest, Report
from aspectkg.linking import (
    AnnotateRequest,
    Annotation,
    Failure,
    Linking,
    LinkRequest,
    Mention,
    Ranking,
)
from aspectkg.mining.contexts import Context, Paragraphs
from aspectkg.mining.documents import Document
from aspectkg.settings import Settings
from aspectkg.trained import Adopted
from aspectkg.uploads import with_files
from aspectkg.vectors import PASSAGES, Hit
from aspectkg_eal import contexts
from aspectkg_eal.annotation import Candidate, choose, weigh
from aspectkg_eal.answers import Verdict
from aspectkg_eal.encoding import Encoder
from aspectkg_eal.library import Library
from aspectkg_eal.mentions import NameIndex
from aspectkg_eal.model import read_model
from aspectkg_eal.profiles import Profile
from aspectkg_eal.text import Analyser

T = TypeVar("T")

_PASSAGES_PER_STEP = 24


@dataclass(frozen=True)
class _Question:
    profile: Profile
    contexts: list[Context]


def _attempt(work: Callable[..., T], *arguments: object) -> T | Failure:
    """A bad item fails alone. A model or store that fails would fail them all."""
    try:
        return work(*arguments)
    except (InvalidInputError, NotFoundError) as error:
        return Failure(error=error.info)


@lru_cache(maxsize=1024)
def _own_name(name: str) -> NameIndex:
    return NameIndex([Name(entity_id="", name=name, is_title=True)])


def _in_language_of(text: str, profiles: Sequence[Profile]) -> Profile:
    """The entity's article that has the most of the text's words, among those with aspects."""
    usable = [profile for profile in profiles if len(profile.tops)] or profiles
    if len(usable) == 1:
        return usable[0]
    return max(usable, key=lambda p: sum(s in p.index for s in Analyser(p.language).stems(text)))


class LinkerService:
    def __init__(
        self,
        embedder: Embedder,
        metadata: Metadata,
        vectors: VectorStore,
        jobs: JobStore,
        blobs: BlobStore,
        settings: Settings,
    ) -> None:
        self._embedder = embedder
        self._metadata = metadata
        self._jobs = jobs
        self._blobs = blobs
        self._settings = settings
        self.encoder = Encoder(embedder, metadata, vectors)
        self.library = Library(self.encoder, embedder, metadata, blobs)
        text_model = embedder.models()[PASSAGES]
        self.models = Adopted(metadata, blobs, "link", text_model, partial(read_model, text_model))
        self._names: tuple[str | None, NameIndex] | None = None
        self._indexing = threading.Lock()

    def link(self, requests: Sequence[LinkRequest]) -> list[Linking[Hit] | Failure]:
        keys = self.library.keys([request.entity for request in requests])
        questions = [_attempt(self._question, request, keys) for request in requests]
        verdicts = iter(self._judge([q for q in questions if isinstance(q, _Question)]))
        return [
            question if isinstance(question, Failure) else _linking(request, next(verdicts))
            for request, question in zip(requests, questions, strict=True)
        ]

    def _question(self, request: LinkRequest, keys: dict[str, str]) -> _Question:
        if request.entity not in keys:
            raise NotFoundError(f"No entity has the id {request.entity!r}.")
        profiles = self.library.profiles(request.entity, keys[request.entity])
        profile = _in_language_of(request.text, profiles)
        paragraphs = Paragraphs(request.text)
        if request.mention:
            span = contexts.find_mention(request.text, request.mention, request.mention_start)
            found = [paragraphs.around(span, with_mention=True)]
        else:
            names = _own_name(profile.name).find(request.text)
            found = paragraphs.each([match.span for match in names])
        return _Question(profile, found)

    def _judge(self, questions: Sequence[_Question]) -> list[Verdict]:
        model = self.models.current()
        flat = [contexts.telling(c, q.profile) for q in questions for c in q.contexts]
        # The image model's pass costs more than all the rest, and one picture leaves no choice.
        looks = [len(q.profile.image_ids) > 1 for q in questions for _ in q.contexts]
        encoded = iter(self.encoder.contexts(flat, looks))
        return [Verdict(model, q.profile, [next(encoded) for _ in q.contexts]) for q in questions]

    def annotate(self, requests: Sequence[AnnotateRequest]) -> list[Annotation[Hit]]:
        return [self._annotate(request) for request in requests]

    def _annotate(self, request: AnnotateRequest) -> Annotation[Hit]:
        chosen = choose(self.candidates(request.text))
        asked = list(dict.fromkeys((c.profile, c.context) for c in chosen))
        judged = self._judge([_Question(profile, [context]) for profile, context in asked])
        verdicts = dict(zip(asked, judged, strict=True))
        return Annotation[Hit](
            mentions=[_mention(request, c, verdicts[c.profile, c.context]) for c in chosen]
        )

    def candidates(self, text: str) -> list[Candidate]:
        matches = list(self._name_index().find(text))
        keys = self.library.keys(list({match.entry.entity_id for match in matches}))
        profiles = {e: _in_language_of(text, self.library.profiles(e, k)) for e, k in keys.items()}
        return weigh(
            text, [m for m in matches if m.entry.entity_id in profiles], profiles, self.encoder
        )

    def _name_index(self) -> NameIndex:
        with self._indexing:
            version = self._metadata.names_version()
            if self._names is None or self._names[0] != version:
                self._names = version, NameIndex(self._metadata.names())
            return self._names[1]

    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]:
        results: dict[int, Ranking | Failure] = {}
        for document, own in self._by_document(examples, results):
            profile = self.encoder.profile(document)
            verdicts = self._judge([_Question(profile, [context]) for _, context in own])
            for (index, _), verdict in zip(own, verdicts, strict=True):
                hits = [
                    Hit(id=document.sections[top].anchors[0], score=verdict.mass[top])
                    for top in document.tops
                ]
                hits.sort(key=lambda hit: -hit.score)
                results[index] = Ranking(id=examples[index].id, aspects=hits)
        return [results[index] for index in range(len(examples))]

    def _by_document(
        self, examples: Sequence[Example], failures: dict[int, Ranking | Failure]
    ) -> Iterator[tuple[Document, list[tuple[int, Context]]]]:
        documents: dict[str, Document] = {}
        grouped: defaultdict[str, list[tuple[int, Context]]] = defaultdict(list)
        for index, example in enumerate(examples):
            context = _attempt(contexts.of_example, example)
            if isinstance(context, Failure):
                failures[index] = context
            else:
                document = self.library.of_example(example)
                documents.setdefault(document.key, document)
                grouped[document.key].append((index, context))
        return ((documents[key], own) for key, own in grouped.items())

    def unprepared(self) -> list[str]:
        return self.library.unprepared()

    def prepare(self, entity_id: str, briefly: bool) -> bool:
        keys = self.library.keys([entity_id])
        most = _PASSAGES_PER_STEP if briefly else None
        return not keys or self.library.prepare(entity_id, keys[entity_id], most)

    def study(self, job_id: str, request: JobRequest) -> Report:
        with with_files(self._blobs, request) as local:
            return self._study(job_id, local)

    def _study(self, job_id: str, request: JobRequest) -> Report:
        from aspectkg_eal.studies import Study  # It needs scipy, which no query does.

        study = Study(
            job_id, request, self._jobs, self._metadata, self.library, self.encoder, self._settings
        )
        if request.kind == "evaluate":
            return study.evaluate(self.models.current(), self._embedder)
        model, report = study.train(self.models.current())
        if report.adopted:
            self._jobs.record(job_id)  # A cancelled job adopts nothing.
            self.models.adopt(model.model_dump_json().encode(), "json")
        return report


def _linking(request: LinkRequest, verdict: Verdict) -> Linking[Hit]:
    answers = request.best_guess or not verdict.no_aspect
    return Linking[Hit](
        entity_id=verdict.profile.entity_id,
        entity_name=verdict.profile.name,
        aspects=verdict.aspects(request.depth, request.limit, request.images) if answers else [],
        no_aspect=verdict.no_aspect,
        no_aspect_probability=1 - verdict.fit,
    )


def _mention(request: AnnotateRequest, candidate: Candidate, verdict: Verdict) -> Mention[Hit]:
    start, end = candidate.match.span
    aspect = None if verdict.no_aspect else verdict.aspects(request.depth, 1, request.images)[0]
    return Mention[Hit](
        start=start,
        end=end,
        text=request.text[start:end],
        entity_id=verdict.profile.entity_id,
        entity_name=verdict.profile.name,
        aspect=aspect,
        images=aspect.images if aspect else verdict.pictures(0, request.images),
    )
