"""The types of form fields, and the protection that keeps a stale page from undoing a colleague's change.

The template macro `shown` puts a digest of each displayed value into the form. From the digests the server can tell
which fields the user changed, and which fields someone else has changed since the page was rendered.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from annotated_types import Interval
from fastapi import Depends, Form, HTTPException, Query, Request
from pydantic import AfterValidator, TypeAdapter, ValidationError
from starlette.datastructures import FormData

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.accounts.credentials import digest
from web.base.rendering import templates

T = TypeVar("T")
_DIGESTS = TypeAdapter(dict[str, str | None])


def _as_text(value: object) -> str:
    """Normalise a value, so that a stored one equals what a browser sends back for its untouched field."""
    match value:
        case None:
            return ""
        case bool():
            return "on" if value else "off"
        case float():
            return f"{value:g}"
        case list() | set() | frozenset():
            return ", ".join(sorted(map(_as_text, value)))
    return "\n".join(str(value).splitlines()).strip()


def _digest(value: object) -> str:
    return digest(_as_text(value))[:16]


def digests(values: Mapping[str, object]) -> str:
    return json.dumps({name: _digest(value) for name, value in values.items()})


templates.filters["shown"] = digests


class Changed(HTTPException):
    """A 409 for a conflicting edit. Its header lets the page offer a choice between the two sets of values."""

    def __init__(self, cause: str, present: Mapping[str, object]) -> None:
        super().__init__(409, cause, {"x-changed": digests(present)})


@dataclass(frozen=True)
class ShownValues:
    # None stands for a disputed field in which the user has chosen to keep their colleague's value.
    digests: Mapping[str, str | None]

    def differs(self, name: str, value: object) -> bool:
        """Whether the form showed something other than `value` under this name."""
        return self.digests.get(name) not in (None, _digest(value))

    def refuse_if_changed(self, present: Mapping[str, object], cause: str) -> None:
        """Refuse an operation, such as a deletion, if the record is no longer what the page showed."""
        if any(self.differs(name, value) for name, value in present.items()):
            raise Conflict(f"{cause} while your page was open, so nothing was done. Reload the page to see it.")

    def merge(
        self,
        sent: Mapping[str, Any],
        present: Mapping[str, Any] | None,
        *,
        labels: Mapping[str, str] | None = None,
        together: Iterable[Collection[str]] = (),
    ) -> dict[str, Any]:
        """Return the record's present values with the user's changes applied.

        Read `present` under the record's lock, and pass None if the record is gone. A change is refused if someone else
        has given the same field a different value, or has changed another field in one of its `together` groups.
        """
        if present is None:
            if self.digests:
                raise Changed("Someone removed this while your page was open, so nothing was saved.", {})
            return dict(sent)
        edited = {name for name in sent if name not in self.digests or self.differs(name, sent[name])}
        at_stake = edited.union(*(group for group in together if edited.intersection(group)))
        disputed = {
            name: value
            for name, value in present.items()
            if name in at_stake and self.differs(name, value) and _digest(value) != _digest(sent.get(name))
        }
        if disputed:
            raise Changed(_describe(disputed, labels or {}), disputed)
        return {**present, **{name: sent[name] for name in edited}}


def _describe(disputed: Mapping[str, object], labels: Mapping[str, str]) -> str:
    named = {labels.get(name, name): _as_text(value) for name, value in disputed.items()}
    cause = f"Someone else changed the {' and the '.join(named)} while your page was open, so nothing was saved."
    return "\n\n".join([cause, *(f"Their {label}: {text or '(empty)'}" for label, text in named.items())])


def carried(form: FormData, action: str) -> dict[str, Any]:
    """Return a form as JSON, to store with its backtest. The macro `save_carried` later offers to submit it."""
    fields = [(name, storable(str(value))) for name, value in form.multi_items() if name != "csrf_token"]
    return {"action": action, "fields": fields}


async def _whole_form(request: Request) -> FormData:
    return await request.form()


async def _read_shown(form: WholeForm) -> ShownValues:
    try:
        return ShownValues(_DIGESTS.validate_json(str(form.get("shown") or "{}")))
    except ValidationError:
        raise InvalidInput("This form is damaged. Reload the page, and try again.") from None


# For a form whose fields are not known in advance.
WholeForm = Annotated[FormData, Depends(_whole_form)]
Shown = Annotated[ShownValues, Depends(_read_shown)]
Field = Annotated[str, Form(), AfterValidator(storable)]
# FastAPI reads a parameter from the query string unless it is marked as a form's field.
Posted = Annotated[T, Form()]
# A field that a form may send any number of times, such as a group of checkboxes.
Repeated = Annotated[list[T], Form(default_factory=list)]
Revision = Annotated[int, Form(ge=0, lt=2**31)]
RowId = Annotated[int, Interval(ge=0, lt=2**63)]
QueryText = Annotated[str, Query(max_length=500), AfterValidator(storable)]
