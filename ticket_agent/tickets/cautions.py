"""The cautions which say that a message may not be its sender's."""

from sqlalchemy import func, or_

from ticket_agent.tickets.models import Message

FORGED = "The mail failed sender authentication, and may be forged"
FROM_A_FORM = "The address comes from a form, and is unverified"

UNVERIFIED = or_(*(func.coalesce(Message.caution, "").startswith(caution) for caution in (FORGED, FROM_A_FORM)))
