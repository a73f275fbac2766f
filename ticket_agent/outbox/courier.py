import asyncio
import logging

from sqlalchemy import select
from sqlalchemy.orm import undefer

from ticket_agent.batching import Batcher
from ticket_agent.channels.alerts import AlertWebhook, Slack
from ticket_agent.channels.interface import Delivery, Failure, Sender
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.signing import load_secrets
from ticket_agent.channels.webhook import ReplyWebhook
from ticket_agent.logs import describe_error, log_failure
from ticket_agent.outbox.outcomes import Outcome, record_outcomes
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database
from ticket_agent.tickets.models import Attachment

log = logging.getLogger(__name__)


class Courier:
    """Makes one attempt at a claimed delivery, and records how it went. Create it inside the event loop."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._poster = Poster()
        self._senders = _senders(settings, self._poster, load_secrets(settings, database).reply)
        self._record = Batcher(self._record_all)

    async def deliver(self, delivery: Delivery) -> None:
        try:
            failure = await self._send(delivery)
        except Exception as error:
            log_failure(log, f"Sending outbox item {delivery.item_id} failed", error)
            failure = Failure(describe_error(error))
        await self._record(Outcome(delivery, failure))

    async def close(self) -> None:
        await self._poster.close()

    async def _send(self, delivery: Delivery) -> Failure | None:
        if (sender := self._senders.get(delivery.channel)) is None:
            return Failure(f"the {delivery.channel} channel is not configured")
        files = await asyncio.to_thread(self._read_files, delivery.attachment_ids) if delivery.attachment_ids else []
        return await sender.send(delivery, files)

    def _read_files(self, ids: list[int]) -> list[Attachment]:
        with self._database.reading() as session:
            files = select(Attachment).where(Attachment.id.in_(ids)).options(undefer(Attachment.content))
            return list(session.scalars(files.order_by(Attachment.id)))

    def _record_all(self, outcomes: list[Outcome]) -> list[None]:
        with self._database.transaction() as session:
            record_outcomes(session, outcomes)
        return [None] * len(outcomes)


def _senders(settings: Settings, poster: Poster, secret: str) -> dict[str, Sender]:
    replies = ReplyWebhook(poster, settings.reply_url, secret)
    # The demo shop's customers do not exist, so their replies go nowhere.
    senders: dict[str, Sender] = {"webhook": replies, "api": replies, "demo": ReplyWebhook(poster, None, secret)}
    if settings.slack_url:
        senders["slack"] = Slack(poster, settings.slack_url)
    if settings.alert_url:
        senders["alerts"] = AlertWebhook(poster, settings.alert_url, secret)
    return senders
