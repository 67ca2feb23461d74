"""Every error that AspectKG raises on purpose.

AspectKGError
├── InvalidInputError
│   ├── AmbiguousNameError
│   ├── TooLargeError
│   └── UnreadableImageError
├── NotFoundError
├── ForbiddenError
│   └── UnauthenticatedError
├── IncompatibleGraphError
├── JobEndedError
├── ModelError
└── UnavailableError
    ├── DamagedVectorsError
    └── OutageError
        ├── OverloadedError
        └── DeadlineError
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)


class ErrorInfo(BaseModel):
    """An error as data: the one shape that every interface reports."""

    code: str
    message: str
    candidates: list[str] = []

    def to_exception(self) -> "AspectKGError":
        return _BY_CODE.get(self.code, AspectKGError)(self.message, self.candidates)


class Statuses(NamedTuple):
    http: int
    grpc: str


_BY_CODE: dict[str, type["AspectKGError"]] = {}


class AspectKGError(Exception):
    code: ClassVar[str] = "internal"
    statuses: ClassVar[Statuses] = Statuses(500, "INTERNAL")

    def __init__(self, message: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.candidates = list(candidates)

    def __init_subclass__(cls) -> None:
        _BY_CODE.setdefault(cls.code, cls)

    @property
    def info(self) -> ErrorInfo:
        return ErrorInfo(code=self.code, message=str(self), candidates=self.candidates)


class InvalidInputError(AspectKGError):
    code = "invalid_input"
    statuses = Statuses(422, "INVALID_ARGUMENT")

    @classmethod
    def of_fields(cls, errors: Sequence[Mapping[str, Any]], place: str = "") -> "InvalidInputError":
        """From pydantic's list of what is wrong with a value."""
        causes = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in errors[:3])
        return cls(f"{place}: {causes}." if place else f"{causes}.")


class AmbiguousNameError(InvalidInputError):
    """A name fits several things; `candidates` holds their ids."""

    code = "ambiguous"
    statuses = Statuses(409, "INVALID_ARGUMENT")


class TooLargeError(InvalidInputError):
    """Input is past a stated limit."""

    code = "too_large"
    statuses = Statuses(413, "INVALID_ARGUMENT")


class UnreadableImageError(InvalidInputError):
    code = "unreadable_image"


class NotFoundError(AspectKGError):
    """Nothing has this name; `candidates` holds the nearest."""

    code = "not_found"
    statuses = Statuses(404, "NOT_FOUND")

    @classmethod
    def suggesting(cls, message: str, nearest: Sequence[str]) -> "NotFoundError":
        hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
        return cls(message + hint, nearest)


class ForbiddenError(AspectKGError):
    code = "forbidden"
    statuses = Statuses(403, "PERMISSION_DENIED")


class UnauthenticatedError(ForbiddenError):
    """The caller gave no key, or one that is not known."""

    code = "unauthenticated"
    statuses = Statuses(401, "UNAUTHENTICATED")


class IncompatibleGraphError(AspectKGError):
    """The graph was made with another model or in a newer format."""

    code = "incompatible_graph"
    statuses = Statuses(409, "FAILED_PRECONDITION")


class JobEndedError(AspectKGError):
    """A job was cancelled or interrupted while it ran."""

    code = "job_ended"
    statuses = Statuses(409, "ABORTED")


class ModelError(AspectKGError):
    """A model cannot be loaded, or would give wrong vectors."""

    code = "model"
    statuses = Statuses(503, "UNAVAILABLE")


class UnavailableError(AspectKGError):
    """A server, a store or an optional package is out of reach."""

    code = "unavailable"
    statuses = Statuses(503, "UNAVAILABLE")


class DamagedVectorsError(UnavailableError):
    """A space's vectors are missing or can't be opened, so a repair may make them again."""

    code = "damaged_vectors"


class OutageError(UnavailableError):
    """Another process does not answer. Nothing is damaged, and the same call may work later."""

    code = "outage"


class OverloadedError(OutageError):
    """A queue is full, or the caller is over its rate."""

    code = "overloaded"
    statuses = Statuses(429, "RESOURCE_EXHAUSTED")


class DeadlineError(OutageError):
    code = "deadline"
    statuses = Statuses(504, "DEADLINE_EXCEEDED")


UNEXPECTED = AspectKGError("The server failed; its log has the cause.").info
"""What a caller is told of any other exception, whose text could hold a secret."""


def checked(shape: type[M], **fields: object) -> M:
    try:
        return shape(**fields)
    except ValidationError as error:
        raise InvalidInputError.of_fields(error.errors()) from None


@contextmanager
def needs_extra(extra: str = "graph") -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UnavailableError(
            f"This needs AspectKG's extra `{extra}`: there is no module {error.name}. "
            "In a clone, `pip install '.[all]'` installs every extra."
        ) from error
