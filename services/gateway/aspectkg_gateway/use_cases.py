"""What all the use cases share."""

from collections.abc import Sequence

from aspectkg.curating import Subject
from aspectkg.domain import Aspect, Entity
from aspectkg.graph import AspectName, Graph, aspect_text
from aspectkg.interfaces import Pipeline, Services
from aspectkg.settings import Settings
from aspectkg_gateway.aspect_names import find_aspect
from aspectkg_gateway.checks import require_text


class UseCases(Graph):
    def __init__(self, services: Services, pipeline: Pipeline, settings: Settings) -> None:
        self._services = services
        self._metadata = services.metadata
        self._pipeline = pipeline
        self._settings = settings

    def _entity(self, name: str) -> Entity:
        return self._metadata.find_entity(require_text("entity's name", name))

    def _aspect(self, entity: Entity, name: AspectName) -> Aspect:
        typed = require_text("aspect's name", aspect_text(name))
        return find_aspect(entity, self._metadata.aspects(entity.id), typed)

    def _subject(self, entity: str, types: Sequence[str]) -> Subject:
        named = [require_text("type", name) for name in types]
        return self._services.subject(require_text("entity's name", entity), named)
