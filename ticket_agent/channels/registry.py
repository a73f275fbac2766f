"""The channels that these settings turn on. A new channel is added here."""

from dataclasses import dataclass

from ticket_agent.channels.alerts import AlertWebhook, Slack
from ticket_agent.channels.chatwoot import Chatwoot
from ticket_agent.channels.email.accounts import smtp_server
from ticket_agent.channels.email.sender import MailSender
from ticket_agent.channels.interface import Sender
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.signing import load_secrets
from ticket_agent.channels.webhook import ReplyWebhook
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database
from ticket_agent.tools.declarations import load_tools
from ticket_agent.tools.sender import ActionSender


@dataclass(frozen=True)
class Direction:
    # Its name in the health log: the channel, then "in" or "out".
    name: str
    title: str
    is_on: bool
    # What to set while it is off.
    hint: str = ""
    # What a test needs from the person who asks for it, if anything.
    test_needs: str = ""


def directions(settings: Settings) -> list[Direction]:
    return [
        Direction("webhook in", "Signed webhook", True),
        Direction("webhook out", "Replies by webhook", bool(settings.reply_url), "TICKET_AGENT_REPLY_URL"),
        Direction("imap in", "Mailbox (IMAP)", bool(settings.imap_url), "TICKET_AGENT_IMAP_URL"),
        Direction("email in", "Mail by webhook", True),
        Direction(
            "email out", "Replies by mail (SMTP)", bool(settings.smtp_url), "TICKET_AGENT_SMTP_URL", "E-mail address"
        ),
        Direction("chatwoot in", "Chatwoot's webhook", bool(settings.chatwoot_secret), "TICKET_AGENT_CHATWOOT_SECRET"),
        Direction(
            "chatwoot out",
            "Replies in Chatwoot",
            bool(settings.chatwoot_url),
            "TICKET_AGENT_CHATWOOT_URL",
            "Account/conversation",
        ),
        Direction("slack out", "Alerts to Slack", bool(settings.slack_url), "TICKET_AGENT_SLACK_URL"),
        Direction("alerts out", "Alerts by webhook", bool(settings.alert_url), "TICKET_AGENT_ALERT_URL"),
    ]


def senders(settings: Settings, database: Database, poster: Poster) -> dict[str, Sender]:
    secret = load_secrets(settings, database).reply
    replies = ReplyWebhook(poster, settings.reply_url, secret)
    # The demo shop's customers do not exist, so their replies go nowhere.
    found: dict[str, Sender] = {"webhook": replies, "api": replies, "demo": ReplyWebhook(poster, None, secret)}
    found["tools"] = ActionSender(load_tools(settings))
    if server := smtp_server(settings, database):
        found["email"] = MailSender(server, settings, database)
    if settings.chatwoot_url and settings.chatwoot_token:
        token, notes_only = settings.chatwoot_token.get_secret_value(), settings.chatwoot_mode == "notes"
        found["chatwoot"] = Chatwoot(poster, settings.chatwoot_url, token, notes_only)
    if settings.slack_url:
        found["slack"] = Slack(poster, settings.slack_url)
    if settings.alert_url:
        found["alerts"] = AlertWebhook(poster, settings.alert_url, secret)
    return found
