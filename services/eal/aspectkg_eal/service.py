"""The `Linker` interface: ranks aspects for texts, records and the mentions in a text."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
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
    LinkedAspect,
    Linking,
    LinkRequest,
    Mention,
    Ranking,
)
from aspectkg.mining.contexts import Context, Paragraphs
from aspectkg.settings import Settings
from aspectkg.trained import Adopted
from aspectkg.uploads import with_files
from aspectkg.vectors import PASSAGES, Hit
from aspectkg_eal import contexts
from aspectkg_eal.annotation import Candidate, candidates_in, choose, weigh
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
        verdicts = self._judge([q for q in questions if isinstance(q, _Question)])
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

    def _judge(self, questions: Sequence[_Question]) -> Iterator[Verdict]:
        """Encodes all at once, and measures one at a time to keep memory low."""
        model = self.models.current()
        flat = [contexts.telling(c, q.profile) for q in questions for c in q.contexts]
        # The image model's pass costs more than all the rest, and one picture leaves no choice.
        looks = [len(q.profile.image_ids) > 1 for q in questions for _ in q.contexts]
        encoded = iter(self.encoder.contexts(flat, looks))
        return (Verdict(model, q.profile, [next(encoded) for _ in q.contexts]) for q in questions)

    def annotate(self, requests: Sequence[AnnotateRequest]) -> list[Annotation[Hit]]:
        chosen = [choose(own) for own in self.candidates([request.text for request in requests])]
        # Mentions of one entity in one sentence share their answer.
        asked = [dict.fromkeys((c.profile, c.context) for c in own) for own in chosen]
        verdicts = self._judge([_Question(p, [context]) for own in asked for p, context in own])
        annotations = []
        for request, candidates, questions in zip(requests, chosen, asked, strict=True):
            meant = {question: _meaning(request, next(verdicts)) for question in questions}
            mentions = [_mention(c, *meant[c.profile, c.context]) for c in candidates]
            annotations.append(Annotation[Hit](mentions=mentions))
        return annotations

    def candidates(self, texts: Sequence[str]) -> list[list[Candidate]]:
        index = self._name_index()
        matches = [list(index.find(text)) for text in texts]
        keys = self.library.keys(list({m.entry.entity_id for own in matches for m in own}))
        found = []
        for text, own in zip(texts, matches, strict=True):
            known = [match for match in own if match.entry.entity_id in keys]
            profiles = {
                entity: _in_language_of(text, self.library.profiles(entity, keys[entity]))
                for entity in {match.entry.entity_id for match in known}
            }
            found.append(candidates_in(text, known, profiles))
        weigh(chain.from_iterable(found), self.encoder)
        return found

    def _name_index(self) -> NameIndex:
        with self._indexing:
            version = self._metadata.names_version()
            if self._names is None or self._names[0] != version:
                self._names = version, NameIndex(self._metadata.names())
            return self._names[1]

    def rank(self, examples: Sequence[Example]) -> list[Ranking | Failure]:
        questions = [_attempt(self._record_question, example) for example in examples]
        verdicts = self._judge([q for q in questions if isinstance(q, _Question)])
        return [
            question if isinstance(question, Failure) else _ranking(example, next(verdicts))
            for example, question in zip(examples, questions, strict=True)
        ]

    def _record_question(self, example: Example) -> _Question:
        context = contexts.of_example(example)
        return _Question(self.library.example_profile(example), [context])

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


def _ranking(example: Example, verdict: Verdict) -> Ranking:
    ids = dict.fromkeys(candidate.aspect_id for candidate in example.candidate_aspects)
    scores = verdict.mass[verdict.profile.tops]
    hits = [Hit(id=name, score=score) for name, score in zip(ids, scores, strict=True)]
    return Ranking(id=example.id, aspects=sorted(hits, key=lambda hit: -hit.score))


def _meaning(
    request: AnnotateRequest, verdict: Verdict
) -> tuple[LinkedAspect[Hit] | None, list[Hit]]:
    if verdict.no_aspect:
        return None, verdict.pictures(0, request.images)
    (aspect,) = verdict.aspects(request.depth, 1, request.images)
    return aspect, aspect.images


def _mention(
    candidate: Candidate, aspect: LinkedAspect[Hit] | None, images: list[Hit]
) -> Mention[Hit]:
    start, end = candidate.match.span
    return Mention[Hit](
        start=start,
        end=end,
        text=candidate.written,
        entity_id=candidate.profile.entity_id,
        entity_name=candidate.profile.name,
        aspect=aspect,
        images=images,
    )
