"""A self-hosted support ticket engine.

The names in `__all__` are the API for extensions, which docs/extensions.md describes. Everything else is internal.
Each name is imported on first use, so that `ticket-agent --help` does not wait for the engine's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ticket_agent.assistant.checks.extensions import Check, CheckFinding, CitedSource, DraftToCheck
    from ticket_agent.assistant.tools.extensions import PythonTool, ToolCall
    from ticket_agent.base.errors import InvalidInput, NotAuthenticated, Refusal
    from ticket_agent.base.settings import ChannelSettings, Settings
    from ticket_agent.channels.declaration import (
        Channel,
        ChannelTest,
        Inbound,
        Outbound,
        Poll,
        Probe,
        Setup,
        SetupField,
    )
    from ticket_agent.channels.endpoint import Endpoint
    from ticket_agent.channels.posting import Poster
    from ticket_agent.knowledge.importing.extensions import KnowledgeSource, SkippedPage, SourcePage
    from ticket_agent.storage.database import Database
    from ticket_agent.tickets.incoming import Customer, IncomingMessage
    from ticket_agent.tickets.intake import accept
    from ticket_agent.tickets.outbox.attempts import Attempt, Delivery, DeliveryFailure, Sender
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name):
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_EXPORTS = {
    "assistant.checks.extensions": ("Check", "CheckFinding", "CitedSource", "DraftToCheck"),
    "assistant.tools.extensions": ("PythonTool", "ToolCall"),
    "base.errors": ("InvalidInput", "NotAuthenticated", "Refusal"),
    "base.settings": ("ChannelSettings", "Settings"),
    "channels.declaration": ("Channel", "ChannelTest", "Inbound", "Outbound", "Poll", "Probe", "Setup", "SetupField"),
    "channels.endpoint": ("Endpoint",),
    "channels.posting": ("Poster",),
    "knowledge.importing.extensions": ("KnowledgeSource", "SkippedPage", "SourcePage"),
    "storage.database": ("Database",),
    "tickets.incoming": ("Customer", "IncomingMessage"),
    "tickets.intake": ("accept",),
    "tickets.outbox.attempts": ("Attempt", "Delivery", "DeliveryFailure", "Sender"),
}
__all__ = [
    "Attempt",
    "Channel",
    "ChannelSettings",
    "ChannelTest",
    "Check",
    "CheckFinding",
    "CitedSource",
    "Customer",
    "Database",
    "Delivery",
    "DeliveryFailure",
    "DraftToCheck",
    "Endpoint",
    "Inbound",
    "IncomingMessage",
    "InvalidInput",
    "KnowledgeSource",
    "NotAuthenticated",
    "Outbound",
    "Poll",
    "Poster",
    "Probe",
    "PythonTool",
    "Refusal",
    "Sender",
    "Settings",
    "Setup",
    "SetupField",
    "SkippedPage",
    "SourcePage",
    "ToolCall",
    "accept",
]
