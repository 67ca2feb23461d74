"""Request and response bodies of the HTTP API that are not domain types."""

from abc import ABC, abstractmethod
from typing import Annotated, Generic, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from aspectkg.curating import ASPECTS_PER_IMAGE
from aspectkg.domain import Verdict
from aspectkg.errors import ErrorInfo, InvalidInputError, TooLargeError
from aspectkg.graph import PAGE_SIZE, SEARCH_SIZE
from aspectkg.linking import Failure
from aspectkg.vectors import ImageInfo, ImageVectors

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

MAX_LIST_ITEMS = 10_000


def require_short(name: str, items: int) -> None:
    """Comes before a list's items are checked, which takes far more than reading them did."""
    if items > MAX_LIST_ITEMS:
        raise TooLargeError(
            f"A list has at most {MAX_LIST_ITEMS:,} items; {name[:50]} has {items:,}."
        )


class Caller(ABC):
    """What each part of the client asks the server with."""

    @abstractmethod
    def _get(self, shape: type[M], path: str, **params: object) -> M: ...

    @abstractmethod
    def _post(self, shape: type[M], path: str, body: BaseModel) -> M: ...


class Request(BaseModel):
    # A misspelt filter must not widen the answer unnoticed.
    model_config = ConfigDict(extra="forbid", val_json_bytes="base64", ser_json_bytes="base64")

    @model_validator(mode="before")
    @classmethod
    def _lists_are_short(cls, body: object) -> object:
        for name, value in body.items() if isinstance(body, dict) else ():
            if isinstance(value, list):
                require_short(name, len(value))
        return body


class EntityQuery(Request):
    query: str = ""
    types: list[str] = []
    limit: int = PAGE_SIZE
    offset: int = 0


class ImageQuery(Request):
    entity: str
    aspect: str | None = None
    licences: list[str] = []
    limit: int = PAGE_SIZE
    offset: int = 0
    text: str | None = None
    duplicates: bool = False
    objects: str | None = None


class SearchOptions(Request):
    entity: str | None = None
    aspect: str | None = None
    types: list[str] = []
    licences: list[str] = []
    limit: int = SEARCH_SIZE
    offset: int = 0
    rerank: bool = True
    objects: str | None = None


class TextSearch(SearchOptions):
    text: str | None = None
    """It may be left out if there are `objects`."""


class ReviewRequest(Request):
    entity: str
    aspect: str | None = None
    image_id: str
    verdict: Verdict | None


class EmbedRequest(Request):
    images: list[bytes]
    """Image files, in base64."""


class AssignRequest(EmbedRequest):
    entity: str
    types: list[str] = []
    limit: int = ASPECTS_PER_IMAGE
    best_guess: bool = False


class MoveRequest(Request):
    entity: str
    image_id: str
    to: str
    aspect: str | None = None


class EmbedResponse(BaseModel):
    outcomes: list[ImageInfo | ErrorInfo]
    vectors: list[list[float]]
    """One for each image that could be read, in order."""

    def to_vectors(self) -> ImageVectors:
        return ImageVectors(self.outcomes, np.array(self.vectors, dtype=np.float32))


def fails_alone(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError as error:
        return Failure(error=InvalidInputError.of_fields(error.errors()).info)


class Batch(Request, Generic[T]):
    requests: list[Annotated[T, WrapValidator(fails_alone)]]
    """A malformed one becomes a `Failure` in its place."""


class Results(BaseModel, Generic[T]):
    results: list[T | Failure]
    """In the order of the requests."""


class Uploaded(BaseModel):
    upload: str
