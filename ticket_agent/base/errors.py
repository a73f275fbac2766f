"""Refusals. Each message is a sentence for the person who caused it, with the cause and any fix."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel


class Refusal(Exception):
    """The command line shows a refusal without a traceback, and the web process answers it with a 4xx status."""

    def __init__(self, message: str, *, unless: tuple[str, str] | None = None) -> None:
        super().__init__(message)
        # The name and value of a form field with which the person can confirm the act and override the refusal.
        self.unless = unless


class InvalidInput(Refusal):
    pass


class TooLarge(Refusal):
    pass


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    """The caller acted on a state that has since changed."""


class NotAuthenticated(Refusal):
    pass


class NotAllowed(Refusal):
    pass


class TooManyAttempts(Refusal):
    pass


def describe_problems(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as a sentence that names the fields, and does not echo their values."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in problems
    )


def validated[Model: BaseModel](model: type[Model], values: object) -> Model:
    from pydantic import ValidationError  # Imported here so that `--help` stays quick.

    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(describe_problems(error.errors())) from None
