"""The channels that these settings turn on. A new channel is added here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.settings import PREFIX, Settings, plain
from ticket_agent.channels.actions import ActionSender
from ticket_agent.channels.alerts.sender import AlertWebhook, Slack
from ticket_agent.channels.chatwoot.sender import Chatwoot
from ticket_agent.channels.email.accounts import smtp_server
from ticket_agent.channels.email.sender import MailSender
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.signing import load_secrets
from ticket_agent.channels.webhook.sender import Polling, ReplyWebhook
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelHealth
from ticket_agent.tickets.outbox.attempts import Sender

ChannelState = Literal["on", "off", "incomplete"]

NOT_CONNECTED = (
    "No channel is connected. Replies to webhook and API tickets are sent nowhere, and can only be read in the API."
)


@dataclass(frozen=True)
class Direction:
    # Its name in the health log: the channel, then "in" or "out".
    name: str
    title: str
    # The settings that it needs, and those of them that are not set, as environment variables.
    needs: tuple[str, ...]
    missing: tuple[str, ...]
    # What a test needs from the person who asks for it, if anything.
    test_needs: str = ""

    @property
    def is_on(self) -> bool:
        return not self.missing

    @property
    def hint(self) -> str:
        return " and ".join(self.needs)


@dataclass(frozen=True)
class Channel:
    title: str
    incoming: tuple[Direction, ...]
    outgoing: Direction
    # Whether messages can reach us. It is true of a channel that only sends, since nothing is lacking there.
    can_receive: bool = True

    @property
    def can_send(self) -> bool:
        return self.outgoing.is_on

    @property
    def directions(self) -> tuple[Direction, ...]:
        return (*self.incoming, self.outgoing)

    @property
    def state(self) -> ChannelState:
        if self.can_send and self.can_receive:
            return "on"
        return "incomplete" if any(one.missing != one.needs for one in self.directions) else "off"

    @property
    def missing(self) -> tuple[str, ...]:
        """The settings that would turn it on."""
        incoming = () if self.can_receive else (name for one in self.incoming for name in one.missing)
        return (*incoming, *self.outgoing.missing)

    @property
    def problem(self) -> str:
        """For display: what an incomplete channel cannot do, and what to set."""
        if self.state != "incomplete":
            return ""
        effects = {"no message arrives": self.can_receive, "no reply can be sent": self.can_send}
        effect = " and ".join(text for text, works in effects.items() if not works)
        return f"{self.title} is incomplete, so {effect}. Set {' and '.join(self.missing)}."


def channels(settings: Settings, health: Mapping[str, ChannelHealth] | None = None) -> dict[str, Channel]:
    """Decides whether each channel is on, off or incomplete.

    A provider can post mail without any setting here, so only the health log shows that such mail arrives. Pass it
    wherever the state is shown. Whether a channel can send depends on the settings alone.
    """

    def direction(name: str, title: str, *needs: str, test_needs: str = "") -> Direction:
        variables = {PREFIX + one.upper(): getattr(settings, one) for one in needs}
        missing = tuple(variable for variable, value in variables.items() if not value)
        return Direction(name, title, tuple(variables), missing, test_needs)

    imap = direction("imap in", "Mailbox (IMAP)", "imap_url")
    posted = (health or {}).get("email in")
    chatwoot_in = direction("chatwoot in", "Chatwoot's webhook", "chatwoot_secret")
    return {
        "webhook": Channel(
            "The webhook",
            (direction("webhook in", "Signed webhook"),),
            direction("webhook out", "Replies by webhook", "reply_url"),
        ),
        "email": Channel(
            "Mail",
            (imap, direction("email in", "Mail by webhook")),
            direction("email out", "Replies by mail (SMTP)", "smtp_url", test_needs="E-mail address"),
            can_receive=imap.is_on or bool(settings.mailgun_signing_key or (posted and posted.worked_at)),
        ),
        "chatwoot": Channel(
            "Chatwoot",
            (chatwoot_in,),
            direction(
                "chatwoot out",
                "Replies in Chatwoot",
                "chatwoot_url",
                "chatwoot_token",
                test_needs="Account/conversation",
            ),
            can_receive=chatwoot_in.is_on,
        ),
        "slack": Channel("Slack", (), direction("slack out", "Alerts to Slack", "slack_url")),
        "alerts": Channel("Alerts", (), direction("alerts out", "Alerts by webhook", "alert_url")),
    }


def directions(settings: Settings) -> list[Direction]:
    return [direction for channel in channels(settings).values() for direction in channel.directions]


def is_connected(settings: Settings, health: Mapping[str, ChannelHealth]) -> bool:
    """Whether any channel that carries tickets, as opposed to alerts, is on."""
    return any(channel.incoming and channel.state == "on" for channel in channels(settings, health).values())


def channel_warnings(settings: Settings, health: Mapping[str, ChannelHealth]) -> list[str]:
    """What someone who is about to start should know."""
    problems = [channel.problem for channel in channels(settings, health).values() if channel.problem]
    return problems if is_connected(settings, health) else [NOT_CONNECTED, *problems]


def can_send(settings: Settings, name: str) -> bool:
    """True also of a ticket's channel that needs no settings, such as the demo's."""
    channel = channels(settings).get(name)
    return channel is None or channel.can_send


def senders(settings: Settings, database: Database, poster: Poster) -> dict[str, Sender]:
    secret = load_secrets(settings, database).reply
    found: dict[str, Sender] = {"polling": Polling(), "tools": ActionSender(load_tools(settings))}
    ready = {name for name, channel in channels(settings).items() if channel.can_send}
    if settings.reply_url:
        found["webhook"] = found["api"] = ReplyWebhook(poster, settings.reply_url, secret)
    if "email" in ready and (server := smtp_server(settings, database)):
        found["email"] = MailSender(server, settings, database)
    if "chatwoot" in ready:
        token, notes_only = plain(settings.chatwoot_token), settings.chatwoot_mode == "notes"
        found["chatwoot"] = Chatwoot(poster, str(settings.chatwoot_url), token, notes_only)
    if "slack" in ready:
        found["slack"] = Slack(poster, str(settings.slack_url))
    if "alerts" in ready:
        found["alerts"] = AlertWebhook(poster, str(settings.alert_url), secret)
    return found
