"""Delivering an outbox item. `Deliverer.deliver` has the steps of one attempt, in order."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from copy import replace
from functools import partial
from uuid import UUID

from sqlalchemy import select, update
from sqlalchemy.orm import undefer

from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import Conflict, Refusal
from ticket_agent.base.extensions import one_line
from ticket_agent.base.logs import describe_error, log_event, log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.channels.actions import ActionSender
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.registry import BUILT_IN, INTERNAL, can_send, channel_extensions, destinations
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.outbox import TO_REPLY_URL, OutboxItem
from ticket_agent.storage.models.tickets import Attachment
from ticket_agent.storage.service_health import HealthLog
from ticket_agent.tickets.outbox.attempts import Attempt, Delivery, DeliveryFailure, Sender
from ticket_agent.tickets.outbox.outcomes import AttemptOutcome, catch_up, record_outcomes

log = logging.getLogger(__name__)

# Once this many tickets are refused in a row, the channel counts as failing, and not only their messages.
REFUSALS = 3
EXTENSION_SECONDS = 120


def built_in_senders(settings: Settings, database: Database, poster: Poster) -> dict[str, Sender]:
    """A sender for each built-in destination that is set up, by the name that outbox items give it."""
    return {
        name: channel.outbound.sender(settings, database, poster)
        for name, channel in destinations().items()
        if channel in BUILT_IN and can_send(settings, name)
    }


class ReadableInApi:
    """Sends nothing. A caller with no address for replies reads the reply from the API once it is recorded."""

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        return None


class ExtensionSender:
    """Keeps an extension's faults to its own deliveries. A sender that cannot be created is tried at each attempt."""

    def __init__(self, name: str, create: Callable[[], Sender]) -> None:
        self._name, self._create = name, create
        self._sender = self._try_to_create()

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        if isinstance(self._sender, DeliveryFailure):
            self._sender = self._try_to_create()
        if isinstance(self._sender, DeliveryFailure):
            return self._sender
        # The worker renews the lease for as long as it waits, so without a limit the reply could wait for ever.
        async with asyncio.timeout(EXTENSION_SECONDS):
            failure = await self._sender.send(attempt)
        # Outcomes are recorded in batches, so a value that cannot be stored would lose those of other channels.
        if not isinstance(failure, DeliveryFailure | None):
            raise Refusal(f"the sender returned a {type(failure).__name__}, and must return None or a DeliveryFailure")
        attempt.result = one_line(str(attempt.result))
        return failure and replace(failure, cause=one_line(failure.cause), retry_after=float(failure.retry_after))

    def _try_to_create(self) -> Sender | DeliveryFailure:
        try:
            return self._create()
        except (Exception, SystemExit) as error:
            log_failure(log, f'The sender of the extension "{self._name}" failed to start', error)
            return DeliveryFailure(f"the sender of {self._name} failed to start ({one_line(describe_error(error))})")


class Deliverer:
    """Create it inside the event loop."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._lease_seconds = database, settings.lease_seconds
        self._channels, self._poster = destinations(), Poster()
        self._senders = built_in_senders(settings, database, self._poster)
        self._senders |= {"polling": ReadableInApi(), "tools": ActionSender(load_tools(settings))}
        for name, channel in channel_extensions().loaded.items():
            if can_send(settings, name):
                create = partial(channel.outbound.sender, settings, database, self._poster)
                self._senders[name] = ExtensionSender(name, create)
        self._health = HealthLog(database)
        # By channel, the tickets whose deliveries have failed since the last success.
        self._refused: dict[str, set[UUID | None]] = defaultdict(set)
        self._record = Batcher(self._record_all)

    async def deliver(self, delivery: Delivery) -> bool:
        """Makes one attempt at a claimed outbox item, records the outcome, and returns whether the item arrived.

        The claim has checked that the item may still be sent. `record_outcomes` decides whether a failure is retried.
        """
        mark_in_doubt = partial(self._update_if_mine, delivery, in_doubt=True, may_have_left=True)
        attempt = Attempt(delivery, point_of_no_return=mark_in_doubt)
        try:
            failure = await self._send(attempt)
        except Conflict:
            log_event(log, "delivery taken over", ticket=delivery.ticket_id)
            return False
        except (Exception, SystemExit) as error:
            log_failure(log, f"Sending outbox item {delivery.item_id} failed", error, ticket=delivery.ticket_id)
            failure = DeliveryFailure(describe_error(error), may_have_arrived=True)
        await self._record((attempt, failure))
        # The cause is not logged, because a server's refusal may quote the mail.
        event = "not delivered" if failure else "delivered"
        log_event(log, event, ticket=delivery.ticket_id, kind=delivery.kind, channel=delivery.channel)
        if delivery.channel != "polling":
            await self._record_health(delivery, failure)
        return failure is None

    async def _send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery = attempt.delivery
        channel, sender = self._channels.get(delivery.channel), self._senders.get(delivery.channel)
        if channel is None and delivery.channel not in INTERNAL:
            return DeliveryFailure(
                f"the extension for the channel {delivery.channel} is not installed, or did not load"
            )
        if sender is None:
            how = "the address for replies" if delivery.channel in TO_REPLY_URL else f"sending by {delivery.channel}"
            return DeliveryFailure(f"{how} is not set up")
        if delivery.attachment_ids:
            attempt.files = await asyncio.to_thread(self._read_files, delivery.attachment_ids)
        # This worker may have been frozen since the claim, and the reply withdrawn meanwhile.
        if time.time() > delivery.safe_until:
            await self._update_if_mine(delivery, due_at=seconds_from_now(self._lease_seconds))
        if channel and not (channel.outbound.drops_repeats or channel.outbound.marks_point_of_no_return):
            await attempt.point_of_no_return()
        return await sender.send(attempt)

    async def close(self) -> None:
        await self._poster.aclose()

    async def _record_health(self, delivery: Delivery, failure: DeliveryFailure | None) -> None:
        """When a channel works again, the items that wait for it are also retried early."""
        names = TO_REPLY_URL if delivery.channel in TO_REPLY_URL else (delivery.channel,)
        direction, cause = f"{names[0]} out", failure.cause if failure else None
        refused = {*list(self._refused[direction])[:REFUSALS], delivery.ticket_id} if failure else set()
        self._refused[direction] = refused
        one_message = (
            failure is not None and (failure.permanent or failure.only_this_message) and len(refused) < REFUSALS
        )
        if self._health.should_record(direction, cause) or delivery.kind == "test" or len(refused) == REFUSALS:
            await asyncio.to_thread(self._health.record, direction, cause, one_message=one_message)
            if failure is None:
                await asyncio.to_thread(self._catch_up, names)

    def _catch_up(self, names: tuple[str, ...]) -> None:
        with self._database.transaction() as session:
            catch_up(session, names)

    async def _update_if_mine(self, delivery: Delivery, **values: object) -> None:
        def write() -> None:
            mine = update(OutboxItem).filter_by(id=delivery.item_id, lease=delivery.lease)
            with self._database.transaction() as session:
                if session.scalar(mine.values(**values).returning(OutboxItem.id)) is None:
                    raise Conflict("Another worker has taken this delivery over.")

        await asyncio.to_thread(write)

    def _read_files(self, ids: list[int]) -> list[Attachment]:
        with self._database.reading() as session:
            files = select(Attachment).where(Attachment.id.in_(ids)).options(undefer(Attachment.content))
            return list(session.scalars(files.order_by(Attachment.id)))

    def _record_all(self, outcomes: list[AttemptOutcome]) -> list[None]:
        with self._database.transaction() as session:
            record_outcomes(session, outcomes)
        return [None] * len(outcomes)
