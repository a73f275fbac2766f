"""Sends an approved action to its tool. No other code calls a tool that changes something."""

from dataclasses import dataclass

from ticket_agent.assistant.tools.declarations import Tools
from ticket_agent.assistant.tools.requests import build_request, exchange
from ticket_agent.assistant.tools.results import as_text, read_body
from ticket_agent.base.errors import InvalidInput
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure

# With these statuses, a service may still be working on a request that has the same idempotency key.
UNSETTLED = {408, 409}


@dataclass(frozen=True)
class ActionSender:
    tools: Tools

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        """Not every service honours idempotency keys, so a request is repeated only if it surely had no effect."""
        delivery, call = attempt.delivery, attempt.delivery.payload["call"]
        try:
            tool = self.tools.action(call["tool"])
            request = build_request(tool, call["arguments"], delivery.payload["customer"], str(delivery.delivery_id))
        except InvalidInput as refusal:
            return DeliveryFailure(str(refusal), permanent=True)
        await attempt.point_of_no_return()
        answer = await exchange(request, tool.timeout)
        if answer.status is None:
            return DeliveryFailure(
                f"the service {answer.failure}", permanent=answer.refused, may_have_arrived=answer.reached
            )
        if 200 <= answer.status < 300:
            attempt.result = as_text(tool, read_body(answer.body))
            return None
        message = " ".join(as_text(tool.model_copy(update={"fields": []}), read_body(answer.body)).split())[:200]
        refused = 400 <= answer.status < 500 and answer.status not in UNSETTLED
        return DeliveryFailure(
            f"the service answered {answer.status}" + (f" ({message})" if message else ""),
            permanent=answer.status != 429,
            may_have_arrived=not refused,
        )
