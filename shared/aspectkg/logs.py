"""A server's log: JSON lines on standard error, with no secret in them."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from urllib.parse import unquote

from pydantic import SecretStr

from aspectkg import context
from aspectkg.settings import Settings, load_settings

KEY_PREFIX = "akg_"
"""Starts every API key, so that one can be told wherever it turns up."""

_REDACTED = "[redacted]"
_AWS_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN")
_URL_PASSWORD = re.compile(r"(://[^\s/:]*:)([^\s/]+)(?=@)")
_LABELLED = re.compile(
    rf"(\b{KEY_PREFIX}|\bBearer (?!KEY\b)|password=|X-Amz-(?:Signature|Security-Token)=)[^\s&'\"]+"
)
_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def _secrets(settings: Settings) -> Iterator[str]:
    yield from (os.environ.get(name, "") for name in _AWS_SECRETS)
    for _, setting in settings:
        for value in setting if isinstance(setting, tuple) else (setting,):
            if isinstance(value, SecretStr):
                value = value.get_secret_value()
                yield value
            # A driver may quote a password apart from its URL.
            if isinstance(value, str) and (url := _URL_PASSWORD.search(value)):
                yield from (url[2], unquote(url[2]))


class _JsonLines(logging.Formatter):
    def __init__(self, role: str, settings: Settings) -> None:
        super().__init__()
        self._role = role
        forms = {form for secret in _secrets(settings) for form in (secret, repr(secret)[1:-1])}
        self._secrets = sorted(filter(None, forms), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "logger": record.name,
            "message": self._clean(record.getMessage()),
        }
        if request_id := context.current().id:
            line["request_id"] = request_id
        for name, value in vars(record).items():
            if name not in _NOT_EXTRA:
                line.setdefault(name, self._clean(value))
        if record.exc_info:
            line["exception"] = self._clean(self.formatException(record.exc_info))
        return json.dumps(line)

    def _clean(self, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, Mapping):
            return {self._clean(str(name)): self._clean(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._clean(item) for item in value]
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, _REDACTED)
        return _LABELLED.sub(rf"\1{_REDACTED}", _URL_PASSWORD.sub(rf"\1{_REDACTED}", text))


def configure(role: str, settings: Settings | None = None) -> None:
    """Logs AspectKG's information, and the warnings of libraries.

    Some libraries add a handler of their own when they are imported. Call this again after that.
    """
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines(role, settings or load_settings()))
    handler.addFilter(lambda r: r.levelno >= logging.WARNING or r.name.startswith("aspectkg"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            for own in list(logger.handlers):
                if getattr(own, "stream", None) in (sys.stderr, sys.stdout):
                    logger.removeHandler(own)
                    logger.propagate = True
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: _log_uncaught(error)
    threading.excepthook = lambda failed: _log_uncaught(failed.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        logging.getLogger(__name__).critical("An exception was not caught.", exc_info=error)
