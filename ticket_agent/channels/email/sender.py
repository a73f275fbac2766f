"""Replies by SMTP."""

import asyncio
from functools import partial

from sqlalchemy.dialects.postgresql import insert

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.composing import compose, message_id_for
from ticket_agent.base.mail.message import Address, File
from ticket_agent.base.mail.sending import send
from ticket_agent.base.reasons import Why
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email.settings import MailSettings, mail_server, own_address
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import StoredMail
from ticket_agent.tickets.outbox.attempts import Attempt, Delivery, DeliveryFailure


class MailSender:
    def __init__(self, settings: Settings, database: Database, _: object) -> None:
        server = mail_server("smtp", settings, database)
        assert server, "A sender is made only once SMTP is set up."
        self._server, self._database = server, database
        self._sender, self._signature = own_address(settings) or Address(""), MailSettings.of(settings).mail_signature

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery = attempt.delivery
        customer, route = delivery.payload["customer"], delivery.payload.get("route", {})
        recipients = delivery.payload.get("recipients") or {"to": customer.get("email", ""), "cc": []}
        name = customer.get("name", "") if recipients["to"] == customer.get("email") else ""
        message_id = message_id_for(delivery.delivery_id, self._sender)
        try:
            message = compose(
                sender=self._sender,
                to=Address(recipients["to"], name),
                cc=[Address(email) for email in recipients["cc"]],
                subject=delivery.payload["subject"],
                text=delivery.text,
                signature=self._signature,
                message_id=message_id,
                date=delivery.created_at,
                in_reply_to=route.get("parent"),
                references=route.get("references", []),
                attachments=[File(file.name, file.content_type, file.content) for file in attempt.files],
                automatic=delivery.automatic,
            )
        except InvalidInput:
            return DeliveryFailure("the requester has no valid e-mail address", permanent=True)
        outcome = await send(self._server, message, before_data=partial(self._before_data, attempt, message_id))
        if outcome.state == "sent":
            attempt.warnings += [
                Why.COPY_REFUSED(address=email, cause=cause) for email, cause in outcome.refused.items()
            ]
            return None
        return DeliveryFailure(
            outcome.cause,
            permanent=outcome.state == "permanent",
            may_have_arrived=outcome.state == "unknown",
            only_this_message=outcome.recipient_refused,
        )

    async def _before_data(self, attempt: Attempt, message_id: str) -> None:
        if attempt.delivery.ticket_id:
            await asyncio.to_thread(self._remember, attempt.delivery, message_id)
        await attempt.point_of_no_return()

    def _remember(self, delivery: Delivery, message_id: str) -> None:
        """Stores the id before the mail leaves, since an answer or a bounce may come before the outcome is recorded."""
        row = insert(StoredMail).values(
            key=message_id, header_id=message_id, ticket_id=delivery.ticket_id, outbox_id=delivery.item_id
        )
        with self._database.transaction() as session:
            session.execute(
                row.on_conflict_do_update(index_elements=[StoredMail.key], set_={"outbox_id": delivery.item_id})
            )
