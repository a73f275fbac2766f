"""Logs name tickets and kinds of error. They never hold what a customer wrote."""

import logging
import traceback

from sqlalchemy.exc import OperationalError

from ticket_agent.errors import Refusal


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("ticket_agent").setLevel(logging.INFO)


def describe_error(error: BaseException) -> str:
    """Other errors' messages may quote the text that caused them."""
    if isinstance(error, OperationalError):
        return "the database could not be reached"
    return str(error) if isinstance(error, Refusal) else type(error).__name__


def log_failure(log: logging.Logger, what: str, error: BaseException) -> None:
    expected = isinstance(error, OperationalError | Refusal)
    where = "" if expected else "\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.warning("%s: %s%s", what, describe_error(error), where)
