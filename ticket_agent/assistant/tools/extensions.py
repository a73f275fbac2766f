"""Look-ups and actions that extensions write as Python functions. An admin turns each one on in tools.toml."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from ticket_agent.base.extensions import Extensions, load_extensions


@dataclass(frozen=True)
class ToolCall:
    """What a tool is given. The engine takes the customer from a verified ticket, and has validated the arguments."""

    # The customer's id, or their address if they have no id. The tool must answer for this customer alone.
    customer: str
    customer_id: str | None
    # Beside an id, the address is given only if tools.toml sets `trust_email`.
    customer_email: str | None
    arguments: dict[str, Any]
    # Only an action has one. It is the same when an admin repeats a call whose outcome is unknown.
    idempotency_key: str = ""


@dataclass(frozen=True)
class PythonTool:
    """A look-up or an action, for the entry point group `ticket_agent.tools`. `run` is called in a thread.

    It returns what JSON can hold, or None if a look-up finds nothing. It raises `Refusal` to say that it did nothing.
    """

    kind: Literal["lookup", "action"]
    run: Callable[[ToolCall], object]
    description: str
    # A JSON schema of an object. tools.toml may replace it, and the description.
    arguments: Mapping[str, Any] = field(default_factory=dict)


@cache
def tool_extensions() -> Extensions[PythonTool]:
    return load_extensions("ticket_agent.tools", PythonTool)
