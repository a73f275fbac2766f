"""Declares the two channels that carry only alerts.

Their addresses are the engine's own settings, because the outbox reads them to decide where an alert goes. Neither
sender ever marks a point of no return, since a repeated alert is better than a lost one.
"""

import html
from typing import Any

from ticket_agent.base.settings import Settings
from ticket_agent.channels.connection_test import EVENT_TEST, address_probe
from ticket_agent.channels.declaration import Channel, Outbound
from ticket_agent.channels.posting import EventSender, Poster
from ticket_agent.storage.database import Database
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure


class Slack:
    def __init__(self, settings: Settings, database: Database, poster: Poster) -> None:
        self._poster, self._url = poster, str(settings.slack_url)

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        alert = attempt.delivery.payload["data"]
        lines = [_link(alert["url"], alert["text"]), *map(_ticket_line, alert.get("tickets", []))]
        return await self._poster.post(self._url, {"text": "\n".join(lines)})


def _ticket_line(ticket: dict[str, Any]) -> str:
    facts = ", ".join(filter(None, [ticket["category"], ticket["priority"], "overdue" if ticket["overdue"] else None]))
    return f"• {_link(ticket['url'], '#' + str(ticket['number']))} {_escape(facts)}"


def _link(url: str, label: str) -> str:
    return f"<{_escape(url)}|{_escape(label)}>"


def _escape(text: str) -> str:
    """Slack reads &, < and > as markup, and takes no other entities."""
    return html.escape(text, quote=False)


SLACK = Channel(
    name="slack",
    title="Slack",
    outbound=Outbound(
        title="Alerts to Slack", needs=("slack_url",), sender=Slack, marks_point_of_no_return=True, test=EVENT_TEST
    ),
    probes=(address_probe("Slack address", "slack_url"),),
)
ALERT_WEBHOOK = Channel(
    name="alerts",
    title="Alerts",
    outbound=Outbound(
        title="Alerts by webhook",
        needs=("alert_url",),
        sender=lambda settings, database, poster: EventSender(settings.alert_url, settings, database, poster),
        marks_point_of_no_return=True,
        test=EVENT_TEST,
    ),
    probes=(address_probe("Alert address", "alert_url"),),
)
