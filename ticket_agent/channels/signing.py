"""Standard Webhooks signatures, in both directions."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from standardwebhooks import Webhook, WebhookVerificationError

from ticket_agent.base.errors import NotAuthenticated
from ticket_agent.base.settings import Settings, plain
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation

HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


@dataclass(frozen=True)
class Secrets:
    incoming: str
    reply: str


def load_secrets(settings: Settings, database: Database) -> Secrets:
    """A secret in the settings wins over the one that was generated for the installation."""
    with database.transaction() as session:
        generated = installation(session)
    return Secrets(
        plain(settings.webhook_secret) or generated.webhook_secret,
        plain(settings.reply_secret) or generated.reply_secret,
    )


def verify(secret: str, body: bytes, headers: Mapping[str, str]) -> None:
    if missing := [name for name in HEADERS if not headers.get(name)]:
        raise NotAuthenticated(f"The webhook is not signed. Missing headers: {', '.join(missing)}.")
    try:
        Webhook(secret).verify(body, {name: headers[name] for name in HEADERS}, json_parse=False)
    except WebhookVerificationError as error:
        raise NotAuthenticated(f"The webhook's signature or timestamp was refused: {error}.") from None


def signed_headers(secret: str, webhook_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "content-type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(webhook_id, now, body),
    }
