"""A self-hosted support ticket engine.

The names in `__all__` are the API for extensions, which docs/extensions.md describes. Everything else is internal.
Each name is imported on first use, so that `ticket-agent --help` does not wait for the engine's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ticket_agent.assistant.checks.extensions import Check, CheckFinding, CitedSource, DraftToCheck
    from ticket_agent.assistant.tools.extensions import PythonTool, ToolCall
    from ticket_agent.base.errors import Refusal
    from ticket_agent.knowledge.importing.extensions import KnowledgeSource, SkippedPage, SourcePage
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
    "base.errors": ("Refusal",),
    "knowledge.importing.extensions": ("KnowledgeSource", "SkippedPage", "SourcePage"),
}
__all__ = [
    "Check",
    "CheckFinding",
    "CitedSource",
    "DraftToCheck",
    "KnowledgeSource",
    "PythonTool",
    "Refusal",
    "SkippedPage",
    "SourcePage",
    "ToolCall",
]
