"""Runs a look-up for one customer."""

import time
from collections.abc import Mapping
from typing import Any

from ticket_agent.assistant.tools.declarations import LookupTool
from ticket_agent.assistant.tools.requests import build_request, exchange, identities_of
from ticket_agent.assistant.tools.results import as_text, read_body, value_at
from ticket_agent.storage.types import Lookup

NOT_FOUND = "found nothing for this customer"


async def look_up(tool: LookupTool, arguments: dict[str, Any], customer: Mapping[str, str]) -> Lookup:
    """Raises InvalidInput if the request cannot be built. A failure of the service is returned as the `error`."""
    started = time.monotonic()
    answer = await exchange(build_request(tool, arguments, customer), tool.timeout)
    content, error = read_body(answer.body), answer.failure
    if answer.status is not None and not 200 <= answer.status < 300:
        error = NOT_FOUND if answer.status == 404 else f"was answered with HTTP {answer.status}"
    # Another customer's record gets the same error as a missing one, so that nobody learns which orders exist.
    elif not error and tool.owner and not _is_owner(value_at(content, tool.owner), identities_of(tool, customer)):
        error = NOT_FOUND
    text = "" if error else as_text(tool, content)
    if not (error or text):
        error = NOT_FOUND
    seconds = round(time.monotonic() - started, 3)
    return Lookup(tool=tool.name, arguments=arguments, text=text, error=error, seconds=seconds)


def _is_owner(named: object, identities: Mapping[str, str]) -> bool:
    if not isinstance(named, str | int):
        return False
    return str(named) == identities.get("customer.id") or str(named).lower() == identities.get("customer.email")
