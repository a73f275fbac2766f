import logging

from ticket_agent.batching import Batcher
from ticket_agent.channels.webhook import ReplyWebhook
from ticket_agent.logs import describe_error, log_failure
from ticket_agent.outbox.dispatch import Delivery
from ticket_agent.outbox.outcomes import Failure, Outcome, record_outcomes
from ticket_agent.storage.database import Database

log = logging.getLogger(__name__)


class Courier:
    """Makes one attempt at a claimed delivery, and records how it went."""

    def __init__(self, database: Database, webhook: ReplyWebhook) -> None:
        self._database = database
        self._webhook = webhook
        self._record = Batcher(self._record_all)

    async def deliver(self, delivery: Delivery) -> None:
        try:
            # The demo shop's customers do not exist, so their replies go nowhere.
            failure = None if delivery.channel == "demo" else await self._webhook.send(delivery)
        except Exception as error:
            log_failure(log, f"Sending the reply to ticket {delivery.ticket_id} failed", error)
            failure = Failure(describe_error(error))
        await self._record(Outcome(delivery.ticket_id, delivery.item_id, delivery.lease, failure))

    def _record_all(self, outcomes: list[Outcome]) -> list[None]:
        with self._database.transaction() as session:
            record_outcomes(session, outcomes)
        return [None] * len(outcomes)
