"""The ticket page's look-ups, actions and memory, with forms that are generated from each tool's schema."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from ticket_agent.assistant.tools.declarations import Tool, Tools
from ticket_agent.assistant.tools.requests import is_available_for
from ticket_agent.base.errors import InvalidInput
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.review.draft_sources import forget_past_message, remembered_messages
from ticket_agent.tickets.actions import approval
from ticket_agent.tickets.actions.approval import RequestedAction
from ticket_agent.tickets.actions.history import past_actions
from ticket_agent.tickets.queries import TicketRecord
from web.base.forms import Posted, Revision, RowId, WholeForm
from web.base.posts import AdminPost, ReviewerPost
from web.base.schemas import TicketId
from web.review.selection import FromQueue

router = APIRouter(prefix="/tickets/{ticket_id}")


@dataclass(frozen=True)
class ArgumentField:
    """The form field for one of a tool's arguments."""

    name: str
    schema: dict[str, Any]
    required: bool
    value: str

    @property
    def choices(self) -> list[str]:
        listed = [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum", [])
        return [_as_typed(choice, self.schema) for choice in listed]


def page_values(session: Session, tools: Tools, record: TicketRecord) -> dict[str, Any]:
    ticket, background = record.ticket, record.ticket.background or {}
    proposed = ticket.draft.get("action") if ticket.draft else None
    messages = [message.text[:4000] for message in reversed(record.messages[-50:]) if message.author == "customer"]
    words = (
        re.findall(r"\w[\w-]{2,40}", " ".join([*messages, ticket.subject]), re.ASCII)[:2000] if tools != Tools() else []
    )

    def forms(declared: Sequence[Tool]) -> list[tuple[Tool, list[ArgumentField]]]:
        return [
            (
                tool,
                _argument_fields(
                    tool, proposed["arguments"] if proposed and proposed["tool"] == tool.name else None, words
                ),
            )
            for tool in declared
            if is_available_for(tool, ticket.customer)
        ]

    return {
        "lookup_forms": forms([*tools.lookups.values()]),
        "action_forms": forms([*tools.actions.values()]),
        "proposed": proposed,
        "background": background,
        "past_messages": remembered_messages(session, ticket, background.get("recollections", [])),
        "action_history": past_actions(session, ticket.customer_key),
    }


def _argument_fields(tool: Tool, proposed: dict[str, Any] | None, words: list[str]) -> list[ArgumentField]:
    """Fills each field from the proposed action, or else with a word of the customer's that fits its pattern."""
    fields = []
    for name, schema in tool.arguments["properties"].items():
        fitting = (word for word in words if re.search(schema["pattern"], word)) if "pattern" in schema else iter(())
        value = next(fitting, schema.get("default")) if proposed is None else proposed.get(name)
        fields.append(ArgumentField(name, schema, name in tool.arguments["required"], _as_typed(value, schema)))
    return fields


def _as_typed(value: object, schema: dict[str, Any]) -> str:
    return "" if value is None else str(value) if _is_text(schema) else json.dumps(value, ensure_ascii=False)


def _is_text(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "string" or all(isinstance(choice, str) for choice in schema.get("enum", [None]))


def _arguments(tool: Tool, form: FormData) -> dict[str, Any]:
    arguments = {}
    for name, schema in tool.arguments["properties"].items():
        if typed := str(form.get(f"{tool.name}.{name}", "")).strip():
            try:
                arguments[name] = typed if _is_text(schema) else json.loads(typed)
            except ValueError, RecursionError:
                is_number = schema.get("type") in ("number", "integer")
                raise InvalidInput(f"{name} must be {'a number, such as 12.50' if is_number else 'JSON'}.") from None
    return arguments


def wanted_action(tools: Tools, form: FormData) -> RequestedAction | None:
    if not (name := str(form.get("tool", ""))):
        return None
    tool = tools.action(name)
    return RequestedAction(tool, _arguments(tool, form), repeat="repeat" in form, other_amounts="other_amounts" in form)


@router.post("/lookups")
def look_up(post: ReviewerPost, ticket: TicketId, here: FromQueue, form: WholeForm) -> Response:
    tool = post.services.tools.lookup(str(form.get("tool", "")))
    with post.slow_work():
        approval.run_lookup(post.database, post.actor, ticket, tool, _arguments(tool, form))
        return post.redirect(here.ticket_url(ticket))


@router.post("/actions")
def run_action(post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision, form: WholeForm) -> Response:
    if (wanted := wanted_action(post.services.tools, form)) is None:
        raise InvalidInput("Choose an action first.")
    with post.transaction(then=Task.DELIVER) as session:
        approval.run_action(session, post.actor, ticket, revision=revision, wanted=wanted)
        return post.redirect(here.ticket_url(ticket), "The action is running")


@router.post("/actions/{action_id}")
def settle(post: AdminPost, ticket: TicketId, here: FromQueue, action_id: RowId, happened: Posted[bool]) -> Response:
    with post.transaction() as session:
        approval.settle_unknown(session, post.actor, action_id, happened=happened)
        return post.redirect(here.ticket_url(ticket))


@router.post("/memories/{message_id}/forget")
def forget(post: ReviewerPost, ticket: TicketId, here: FromQueue, message_id: RowId) -> Response:
    with post.transaction() as session:
        forget_past_message(session, post.actor, ticket, message_id)
        return post.redirect(here.ticket_url(ticket), "Forgotten. Redraft if this draft used it.")
