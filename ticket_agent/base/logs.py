"""Logs are lines of JSON that name tickets and kinds of error. They never hold what a customer wrote, or a secret."""

import json
import logging
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from ticket_agent.base.disk import is_disk_full_error
from ticket_agent.base.errors import Refusal
from ticket_agent.base.outages import DATABASE_UNREACHABLE


class JsonLines(logging.Formatter):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__()
        self.secrets = sorted(secrets, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        for secret in self.secrets:
            message = message.replace(secret, "***")
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
        } | getattr(record, "fields", {})
        # Log only an exception's type and traceback. Its message may quote a customer's text.
        if record.exc_info and record.exc_info[1]:
            line |= _error_fields(record.exc_info[1])
        return json.dumps(line, default=str)


def configure_logging(secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("ticket_agent").setLevel(logging.INFO)


def hide_secrets(secrets: Iterable[str]) -> None:
    """Hides further secrets, which the process learnt after logging was configured."""
    for handler in logging.root.handlers:
        if isinstance(handler.formatter, JsonLines):
            handler.setFormatter(JsonLines({*handler.formatter.secrets, *secrets}))


def describe_error(error: BaseException) -> str:
    """Only a refusal's message is shown, because other errors' messages may quote the text that caused them."""
    if is_disk_full_error(error):
        return "the disk is full"
    if isinstance(error, DATABASE_UNREACHABLE):
        return "the database could not be reached"
    return str(error) if isinstance(error, Refusal) else type(error).__name__


def log_event(log: logging.Logger, what: str, **fields: Any) -> None:
    log.info(what, extra={"fields": fields})


def log_failure(log: logging.Logger, what: str, error: BaseException, **fields: Any) -> None:
    log.warning("%s: %s", what, describe_error(error), extra={"fields": fields | _error_fields(error)})


def _error_fields(error: BaseException) -> dict[str, str]:
    if isinstance(error, (*DATABASE_UNREACHABLE, Refusal)):
        return {}
    return {"error": type(error).__name__, "trace": "".join(traceback.format_tb(error.__traceback__)).rstrip()}
