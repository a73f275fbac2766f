"""Template filters that describe a reply's delivery, or pass a reply to the page's script."""

import json
from collections.abc import Mapping
from typing import Any

from ticket_agent.base.reasons import Reason, combine_reasons, explain, parts_of
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Unsent
from ticket_agent.storage.types import Draft
from ticket_agent.tickets.replies import ReplyOrigin

# The category menu's value for "no category fits". No category's name can start with a space.
OUT_OF_SCOPE = " out of scope"


def delivery_in_words(item: OutboxItem) -> str:
    if item.state == "delivered":
        return "Readable in the API" if item.channel == "polling" else "Delivered"
    return "May not have arrived" if item.may_have_left else "Bounced"


def unsent_in_words(unsent: Unsent) -> str:
    return "It was not sent. " * unsent["held_back"] + explain(unsent["reason"]).removesuffix(".") + "."


def apart_from(reason: Reason | None, other: Reason | None) -> Reason | None:
    return combine_reasons(part for part in parts_of(reason) if part not in parts_of(other))


def file_name(file: int, names: Mapping[int, str]) -> str:
    return names.get(file, "a file")


def origin_of(reply: Draft | None) -> str:
    return ReplyOrigin.of(reply).model_dump_json()


def as_form_values(reply: Draft, file_names: Mapping[int, str]) -> str:
    """The reply as JSON, in the shape that `static/js/reply.js` reads and writes."""
    files = {file: file_name(file, file_names) for file in reply.get("files", [])}
    values: dict[str, Any] = {"text": reply["text"], "files": files, "action": {}, "origin": origin_of(reply)}
    if call := reply.get("action"):
        values["action"] = {"tool": call["tool"]} | {
            f"{call['tool']}.{name}": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in call["arguments"].items()
        }
    if "category" in reply:
        values["category"] = reply["category"] or OUT_OF_SCOPE
    if "recipients" in reply:
        values["to"] = reply["recipients"]["to"]
    return json.dumps(values)
