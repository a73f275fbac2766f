"""Alerts to staff: by signed webhook, or to a Slack incoming webhook."""

import html
import json
from dataclasses import dataclass
from typing import Any

from ticket_agent.channels.posting import Poster
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure


@dataclass(frozen=True)
class AlertWebhook:
    poster: Poster
    url: str
    secret: str

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery, alert = attempt.delivery, attempt.delivery.payload
        return await self.poster.post_event(self.url, self.secret, delivery, alert["type"], alert["data"])


@dataclass(frozen=True)
class Slack:
    poster: Poster
    url: str

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        alert = attempt.delivery.payload["data"]
        lines = [_link(alert["url"], alert["text"]), *map(_ticket_line, alert.get("tickets", []))]
        body = json.dumps({"text": "\n".join(lines)}).encode()
        return await self.poster.post(self.url, body, {"content-type": "application/json"})


def _ticket_line(ticket: dict[str, Any]) -> str:
    facts = ", ".join(filter(None, [ticket["category"], ticket["priority"], "overdue" if ticket["overdue"] else None]))
    return f"• {_link(ticket['url'], '#' + str(ticket['number']))} {_escape(facts)}"


def _link(url: str, label: str) -> str:
    return f"<{_escape(url)}|{_escape(label)}>"


def _escape(text: str) -> str:
    """Slack reads &, < and > as markup, and takes no other entities."""
    return html.escape(text, quote=False)
