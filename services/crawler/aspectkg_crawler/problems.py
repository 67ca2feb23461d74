"""How readers say that they left something out."""

from typing import Literal

from aspectkg.articles import Harvest, Problem, Reason
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg_crawler.wiki import NotAnArticleError

Kind = Literal["source", "article", "image"]


class LeftOutError(InvalidInputError):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def printable(text: str) -> str:
    """A file's name can hold bytes that are not text, which JSON and SQL refuse."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def problem(kind: Kind, item: object, error: InvalidInputError) -> Problem:
    reason: Reason = "too_large" if isinstance(error, TooLargeError) else "broken"
    if isinstance(error, LeftOutError):
        reason = error.reason
    elif isinstance(error, NotAnArticleError):
        reason = "unsupported"
    return Problem(
        kind=kind, item=printable(str(item)), reason=reason, message=printable(str(error))
    )


def left_out(kind: Kind, item: object, error: InvalidInputError) -> Harvest:
    return Harvest(problems=[problem(kind, item, error)])


def from_os_error(error: OSError) -> LeftOutError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return LeftOutError("missing", "There is no such file.")
    return LeftOutError("broken", f"It can't be read: {error.strerror or error}.")
