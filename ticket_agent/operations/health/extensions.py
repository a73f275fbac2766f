"""Loads every kind of extension at once, so that a process can name those that fail when it starts."""

import logging
from typing import Any

from ticket_agent.assistant.checks.extensions import check_extensions
from ticket_agent.assistant.tools.extensions import tool_extensions
from ticket_agent.base.extensions import Extensions
from ticket_agent.channels.registry import channel_extensions
from ticket_agent.knowledge.importing.extensions import source_extensions

log = logging.getLogger(__name__)


def all_extensions() -> dict[str, Extensions[Any]]:
    return {
        "channel": channel_extensions(),
        "source": source_extensions(),
        "check": check_extensions(),
        "tool": tool_extensions(),
    }


def extension_warnings() -> list[str]:
    """Return a message for each extension that failed to load, with what follows from that."""
    return [
        f"{failure} {'Every draft is held for review' if kind == 'check' else 'It is left out'} "
        "until you mend or remove it, and restart."
        for kind, extensions in all_extensions().items()
        for failure in extensions.failures
    ]


def log_extension_warnings() -> None:
    for warning in extension_warnings():
        log.warning(warning)
