"""Objects in images over HTTP: the bodies, and the client's methods."""

from collections.abc import Sequence

from pydantic import BaseModel

from aspectkg.detecting import Detected
from aspectkg.errors import ErrorInfo
from aspectkg.objects import (
    CONFIDENT,
    IMAGES_PER_EXPORT,
    RELATED_INSTANCES,
    CategoryList,
    Companions,
    ImageObjects,
    Objects,
    ObjectsPage,
    RelatedPage,
    Relation,
)
from aspectkg.rest.wire import Caller, EmbedRequest


class DetectRequest(EmbedRequest):
    min_confidence: float = CONFIDENT


class DetectResponse(BaseModel):
    results: list[Detected | ErrorInfo]


class ObjectsClient(Objects, Caller):
    def find_objects(
        self, images: Sequence[bytes], min_confidence: float = CONFIDENT
    ) -> list[Detected | ErrorInfo]:
        request = DetectRequest(images=list(images), min_confidence=min_confidence)
        return self._post(DetectResponse, "/detect", request).results

    def instances(self, image_id: str) -> ImageObjects:
        return self._get(ImageObjects, "/instances", image_id=image_id)

    def all_instances(self, *, after: str = "", limit: int = IMAGES_PER_EXPORT) -> ObjectsPage:
        return self._get(ObjectsPage, "/instances/all", after=after, limit=limit)

    def related(
        self,
        instance_id: str,
        relation: Relation = "appearance",
        *,
        limit: int = RELATED_INSTANCES,
        offset: int = 0,
    ) -> RelatedPage:
        asked = {"instance_id": instance_id, "relation": relation}
        return self._get(RelatedPage, "/instances/related", **asked, limit=limit, offset=offset)

    def categories(self) -> CategoryList:
        return self._get(CategoryList, "/categories")

    def companions(self, category: str) -> Companions:
        return self._get(Companions, "/companions", category=category)
