"""Puts a fork's draft in review on its ticket. Both an adopted fork and a recall's correction go this way."""

from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.storage import audit
from ticket_agent.storage.models.replay import Fork
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Hold
from ticket_agent.tickets import transitions
from ticket_agent.workflow.graph.state import Steering
from ticket_agent.workflow.replay.history import read_history

ANSWER_AGAIN = "An earlier reply was wrong, and has been apologised for. Answer its question again from the sources."


def put_in_review(session: Session, ticket: Ticket, fork: Fork, actor: str) -> None:
    state = read_history(session, fork.id)[-1].state
    reason = (Why.CORRECTION if fork.recall_id else Why.ADOPTED)(actor=actor)
    draft, triage = fork.draft, state.get("triage")
    # A category that staff changed in the fork travels with the draft, and is learned when that draft is decided on.
    if draft and triage and "category" in fork.edits:
        draft = {**draft, "category": triage["category"]}
    taken: dict[str, object] = {"research": state.get("research"), "triage": triage}
    if fork.recall_id:
        # The ticket keeps its own category, which may belong to a later turn. The fork's instruction is replaced,
        # because it quotes the article, which may have changed again before a redraft.
        articles = (state.get("steering") or {}).get("articles", [])
        taken = {"research": taken["research"], "steering": Steering(articles=articles, instruction=ANSWER_AGAIN)}
    hold = Hold(reason=reason, draft=draft, state=taken)
    # Text that staff wrote is stored nowhere else, so the audit log keeps it when the fork's draft replaces it.
    replaced = ticket.draft if ticket.draft and ticket.draft["kind"] == "staff" else None
    audit.record(
        session, "recalled" if fork.recall_id else "fork_adopted", actor=actor, ticket_id=ticket.id, reply=replaced
    )
    fork.adopted, fork.ticket_revision = True, ticket.revision
    transitions.return_to_review(session, ticket, hold)
