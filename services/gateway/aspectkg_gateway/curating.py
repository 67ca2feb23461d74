"""The use cases that put images in aspects: by a person's word, or the retrieval model's."""

from collections.abc import Sequence

from aspectkg.curating import ASPECTS_PER_IMAGE, Assignment, CorrectionPage
from aspectkg.domain import (
    Decision,
    Verdict,
)
from aspectkg.errors import ErrorInfo
from aspectkg.graph import (
    MAX_PAGE_SIZE,
    PAGE_SIZE,
    AspectName,
)
from aspectkg.linking import Failure
from aspectkg.names import Names, as_list
from aspectkg_gateway.checks import (
    require_page,
    require_range,
    require_text,
)
from aspectkg_gateway.use_cases import UseCases


class CuratingUseCases(UseCases):
    def review(
        self, entity: str, image_id: str, verdict: Verdict | None, aspect: AspectName | None = None
    ) -> Decision:
        owner = self._entity(entity)
        decision = Decision(
            entity_id=owner.id,
            path=self._aspect(owner, aspect).path if aspect else [],
            image_id=require_text("image id", image_id),
            verdict=verdict,
        )
        self._metadata.decide(decision)
        return decision

    def move(
        self, entity: str, image_id: str, to: AspectName, aspect: AspectName | None = None
    ) -> Decision:
        owner = self._entity(entity)
        source = self._aspect(owner, aspect).path if aspect else []
        # Accepted first, so that a failure between the two loses nothing.
        accepted = self.review(owner.id, image_id, "accepted", self._aspect(owner, to).id)
        if source != accepted.path:
            self._metadata.decide(
                accepted.model_copy(update={"path": source, "verdict": "rejected"})
            )
        return accepted

    def assign(
        self,
        entity: str,
        images: Sequence[bytes],
        *,
        types: Names = (),
        limit: int = ASPECTS_PER_IMAGE,
        best_guess: bool = False,
    ) -> list[Assignment | Failure]:
        require_range("limit", limit, 1, MAX_PAGE_SIZE)
        subject = self._subject(entity, as_list(types))
        embedded, retriever = self.embed(images), self._services.retriever
        vectors = embedded.vectors
        found = iter(retriever.assign(subject, vectors, limit, best_guess) if len(vectors) else ())
        return [
            Failure(error=o) if isinstance(o, ErrorInfo) else next(found) for o in embedded.outcomes
        ]

    def corrections(
        self, entity: str | None = None, *, limit: int = PAGE_SIZE, offset: int = 0
    ) -> CorrectionPage:
        require_page(limit, offset)
        owner = None if entity is None else self._entity(entity).id
        return self._services.curation.corrections(owner, limit, offset)
