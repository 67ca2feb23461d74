"""The `Retriever` interface."""

from collections import Counter
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from aspectkg.blobs import BlobStore
from aspectkg.curating import AspectScore, Assignment, Rated, Rating, Subject
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg.interfaces import Curation, Embedder, JobStore, Metadata, VectorStore
from aspectkg.jobs import JobRequest, Report
from aspectkg.pictures import Likeness
from aspectkg.scoring import Floats, sigmoid
from aspectkg.settings import Settings
from aspectkg.trained import Adopted
from aspectkg.vectors import IMAGES, Hit, Vectors
from aspectkg_retrieval.air import fitting, rating
from aspectkg_retrieval.air.belonging import Doubts
from aspectkg_retrieval.air.descriptions import Describer, Description, Outline, key_of
from aspectkg_retrieval.air.galleries import Scorer
from aspectkg_retrieval.air.library import Library
from aspectkg_retrieval.air.model import AirModel
from aspectkg_retrieval.air.twins import find_twins

_PROPOSALS = 200
_FREQUENCY_PRIOR = 0.5
# The thresholds were fitted on articles, and mean nothing for a bare list of headings.
_LEAST_TEXT = 500


class RetrieverService:
    def __init__(
        self,
        embedder: Embedder,
        metadata: Metadata,
        curation: Curation,
        vectors: VectorStore,
        jobs: JobStore,
        blobs: BlobStore,
        settings: Settings,
    ) -> None:
        self._curation = curation
        self._jobs = jobs
        self._blobs = blobs
        self._settings = settings
        self._encoder = embedder.models()[IMAGES]
        self._describer = Describer(embedder, blobs)
        self.library = Library(self._describer, embedder, metadata, curation, vectors)
        read = partial(AirModel.read, self._encoder)
        self.models = Adopted(metadata, blobs, "retrieval", self._encoder, read)

    def rater(self) -> str:
        return self.models.key() or self._encoder

    def rate(self, entity_id: str) -> Rated:
        gallery, scorer = self.library.gallery(entity_id), self._scorer()
        outline, unjudged = gallery.outline, ""
        shown = Counter(key_of(link.path[:1]) for link in gallery.links)
        origins = {link.origin for link in gallery.links}
        if origins & {"search", "model"}:
            unjudged = _why_unjudged(outline, scorer.model)
            background = None if unjudged else self.library.background(entity_id)
            ratings = rating.rate(gallery, self.library.description(outline), scorer, background)
        elif len(gallery.illustrated) > 1 and max(map(shown.__getitem__, gallery.illustrated)) > 1:
            # Only the order of editors' choices is at stake, which is not worth every sentence.
            places = {key_of(link.path) for link in gallery.links}
            # A lead picture has no rival. The lead only stands in for a section without text.
            lines = outline.brief(places - {()} if places <= outline.texts.keys() else places)
            ratings = rating.rate(gallery, self._describer.describe(outline, lines), scorer, None)
        else:
            links = {(link.aspect_id, link.image_id) for link in gallery.links}
            ratings = [Rating(aspect_id=a, image_id=image, score=1) for a, image in sorted(links)]
        twins = find_twins(gallery, self._likeness, scorer.model.facts.thresholds is not None)
        for each in ratings:
            each.twin = twins.get(each.image_id, "")
        return Rated(
            entity_id=entity_id,
            version=gallery.version,
            ratings=ratings,
            has_searched="search" in origins,
            unjudged=unjudged,
        )

    def rank_images(self, entity_id: str, text: str) -> list[Hit]:
        gallery = self.library.gallery(entity_id)
        if not gallery.ids:
            return []
        outline = gallery.outline
        asked = self._describer.embed(
            [text, f"{outline.name}, {text}"[: self._settings.max_text_chars]]
        )
        # What the entity's own headings match as well says little about this text.
        usual = self._describer.describe(outline, outline.brief([(), *outline.tops])).vectors
        odds = (
            fitting.match(gallery.vectors @ asked.T) - fitting.match(gallery.vectors @ usual.T) / 2
        )
        asking = Outline(entity_id, outline.name)
        asking.add([text])
        odds += fitting.caption_logits(asking, asking.tops, gallery.captions)[:, 0] / 2
        scores = sigmoid((odds - np.median(odds)) / 2)
        return [Hit(id=i, score=round(s, 6)) for i, s in zip(gallery.ids, scores, strict=True)]

    def assign(
        self, subject: Subject, images: Vectors, limit: int, best_guess: bool
    ) -> list[Assignment]:
        gallery = self.library.gallery(subject.id) if subject.id else None
        fits = np.ones(len(images), bool)
        # Aspects that only earlier proposals gave it must not shut out the rest.
        has_aspects = gallery and self._curation.has_own_aspects(subject.id)
        if gallery and has_aspects:
            paths = [gallery.outline.paths[key] for key in gallery.outline.tops]
            description = self.library.description(gallery.outline)
            logits = self._scorer().logits(gallery, description, gallery.outline.tops, images)
            if not best_guess:
                fits = self._belong(description, images, logits)
        else:
            paths, logits = self._proposals(subject, images)
        return [
            Assignment(
                aspects=[
                    AspectScore(path=paths[n], score=np.exp(shares[n]))
                    for n in np.argsort(-shares, kind="stable")[: limit if fit else 0]
                ],
                no_aspect=not fit,
                proposed=not has_aspects,
            )
            for shares, fit in zip(fitting.log_shares(logits), fits, strict=True)
        ]

    def _belong(
        self, description: Description, images: Vectors, logits: Floats
    ) -> NDArray[np.bool_]:
        model, outline = self.models.current(), description.outline
        if not model.facts.thresholds or _why_unjudged(outline, model):
            return np.ones(len(images), bool)
        background = self.library.background(outline.entity_id)
        doubts = Doubts.of(description, background, images, [()] * len(images), logits)
        return ~doubts.refused(background.rule(model.facts.thresholds))

    def _proposals(self, subject: Subject, images: Vectors) -> tuple[list[list[str]], Floats]:
        vocabulary = self._curation.vocabulary(subject.types, _PROPOSALS)
        if not vocabulary:
            kind = f" of the type {' or '.join(map(repr, subject.types))}" if subject.types else ""
            raise InvalidInputError(
                f"{subject.name} has no aspects, and the graph has no entity{kind} with any to "
                "propose. Build some, or give another type."
            )
        texts = [text for label in vocabulary for text in (label, f"{subject.name}, {label}")]
        cosines = (images @ self._describer.embed(texts).T).reshape(len(images), -1, 2)
        prior = _FREQUENCY_PRIOR * np.log(list(vocabulary.values()))
        return [[label] for label in vocabulary], fitting.match(cosines) + prior

    def study(self, job_id: str, request: JobRequest) -> Report:
        from aspectkg_retrieval.air.studies import Study

        entities = self._curation.illustrated()
        study = Study(self._jobs, job_id, self.library, self._scorer(), entities, request.limit)
        if request.kind == "evaluate":
            return study.evaluate()
        model, report = study.train()
        if report.adopted:
            self._jobs.record(job_id)  # A cancelled job adopts nothing.
            self.models.adopt(model.to_bytes(), "safetensors")
        return report

    def _scorer(self) -> Scorer:
        return Scorer(self._describer, self.models.current())

    def _likeness(self, image: str) -> Likeness | None:
        with suppress(InvalidInputError, NotFoundError):
            return Likeness.of(self._blobs.get_image(image), self._settings)
        return None


def _why_unjudged(outline: Outline, model: AirModel) -> str:
    if model.facts.thresholds is None:
        return (
            f"{model.facts.encoder} has no thresholds yet: run `aspectkg train --task retrieval`."
        )
    if outline.language not in ("en", "simple"):
        return "The thresholds hold for English text only."
    if sum(map(len, outline.texts.values())) < _LEAST_TEXT:
        return "It has too little text to judge its images by."
    return ""
