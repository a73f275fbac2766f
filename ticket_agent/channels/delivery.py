import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from uuid import UUID

from sqlalchemy import select, update
from sqlalchemy.orm import undefer

from ticket_agent.base.errors import Conflict
from ticket_agent.base.logs import describe_error, log_event, log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.registry import senders
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.outbox import TO_REPLY_URL, OutboxItem
from ticket_agent.storage.models.tickets import Attachment
from ticket_agent.storage.service_health import HealthLog
from ticket_agent.tickets.outbox.attempts import Attempt, Delivery, DeliveryFailure
from ticket_agent.tickets.outbox.outcomes import AttemptOutcome, catch_up, record_outcomes

log = logging.getLogger(__name__)

# This many tickets refused in a row are the channel's fault and not their own.
REFUSALS = 3


class Deliverer:
    """Makes one attempt at a claimed delivery, and records how it went. Create it inside the event loop."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._lease_seconds = database, settings.lease_seconds
        self._poster = Poster()
        self._senders = senders(settings, database, self._poster)
        self._health = HealthLog(database)
        # By channel, the tickets whose deliveries have failed since the last success.
        self._refused: dict[str, set[UUID | None]] = defaultdict(set)
        self._record = Batcher(self._record_all)

    async def deliver(self, delivery: Delivery) -> bool:
        """Returns whether it arrived."""
        attempt = Attempt(
            delivery, partial(asyncio.to_thread, self._update_if_mine, delivery, in_doubt=True, may_have_left=True)
        )
        try:
            failure = await self._send(attempt)
        except Conflict:
            log_event(log, "delivery taken over", ticket=delivery.ticket_id)
            return False
        except Exception as error:
            log_failure(log, f"Sending outbox item {delivery.item_id} failed", error, ticket=delivery.ticket_id)
            failure = DeliveryFailure(describe_error(error), may_have_arrived=True)
        await self._record(AttemptOutcome(delivery, failure, attempt.warnings, attempt.result))
        # Not the cause, in which a server may quote the mail.
        log_event(
            log,
            "not delivered" if failure else "delivered",
            ticket=delivery.ticket_id,
            kind=delivery.kind,
            channel=delivery.channel,
        )
        if delivery.channel != "polling":
            await self._note_health(delivery, failure)
        return failure is None

    async def close(self) -> None:
        await self._poster.close()

    async def _note_health(self, delivery: Delivery, failure: DeliveryFailure | None) -> None:
        channels = TO_REPLY_URL if delivery.channel in TO_REPLY_URL else (delivery.channel,)
        name, cause = f"{channels[0]} out", failure.cause if failure else None
        refused = self._refused[name] = (
            {*list(self._refused[name])[:REFUSALS], delivery.ticket_id} if failure else set()
        )
        of_one = failure is not None and (failure.permanent or failure.of_one) and len(refused) < REFUSALS
        if self._health.should_record(name, cause) or delivery.kind == "test" or len(refused) == REFUSALS:
            await asyncio.to_thread(self._health.record, name, cause, one_message=of_one)
            if failure is None:
                await asyncio.to_thread(self._catch_up, channels)

    def _catch_up(self, channels: Collection[str]) -> None:
        with self._database.transaction() as session:
            catch_up(session, channels)

    async def _send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery = attempt.delivery
        if (sender := self._senders.get(delivery.channel)) is None:
            how = "the address for replies" if delivery.channel in TO_REPLY_URL else f"sending by {delivery.channel}"
            return DeliveryFailure(f"{how} is not set up")
        if delivery.attachment_ids:
            attempt.files = await asyncio.to_thread(self._read_files, delivery.attachment_ids)
        # This worker may have been frozen since the claim, and the reply withdrawn meanwhile.
        if time.time() > delivery.safe_until:
            await asyncio.to_thread(self._update_if_mine, delivery, due_at=seconds_from_now(self._lease_seconds))
        return await sender.send(attempt)

    def _update_if_mine(self, delivery: Delivery, **values: object) -> None:
        mine = update(OutboxItem).filter_by(id=delivery.item_id, lease=delivery.lease)
        with self._database.transaction() as session:
            if session.scalar(mine.values(**values).returning(OutboxItem.id)) is None:
                raise Conflict("Another worker has taken this delivery over.")

    def _read_files(self, ids: list[int]) -> list[Attachment]:
        with self._database.reading() as session:
            files = select(Attachment).where(Attachment.id.in_(ids)).options(undefer(Attachment.content))
            return list(session.scalars(files.order_by(Attachment.id)))

    def _record_all(self, outcomes: list[AttemptOutcome]) -> list[None]:
        with self._database.transaction() as session:
            record_outcomes(session, outcomes)
        return [None] * len(outcomes)
