"""Decisions: what a reviewer does with a ticket. A decision is recorded here, and a worker carries it out."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.text.cleaning import checked_text, storable
from ticket_agent.knowledge.articles import published_versions
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.models.triage import Category
from ticket_agent.storage.types import Decision, DecisionKind, Draft, new_decision
from ticket_agent.tickets import transitions
from ticket_agent.tickets.actions.approval import refuse_while_acting, with_pending_action
from ticket_agent.tickets.effects import Effects, clear_spam, learn_from_decisions, mark_as_spam
from ticket_agent.tickets.handling import lock_at_revision
from ticket_agent.tickets.replies import SendOptions, approve

LONGEST_INSTRUCTION = 1000
MOST_ARTICLES = 3
# The most tickets for one `close_many`, because Postgres takes only 65,535 parameters in a statement.
MOST_AT_ONCE = 2000


def decide(
    session: Session,
    actor: Actor,
    ticket_id: UUID,
    *,
    revision: int,
    action: DecisionKind,
    text: str | None = None,
    category: str | None = None,
    sending: SendOptions | None = None,
    articles: Sequence[str] = (),
    instruction: str = "",
    reworded: bool | None = None,
    out_of_scope: bool = False,
) -> Ticket:
    """Records a reviewer's decision on a ticket in review, and queues the run that carries it out.

    `category` corrects the ticket's category. Empty leaves it alone, and None takes any that came with the draft.
    `articles` and `instruction` steer a redraft.
    """
    sending = sending or SendOptions()
    _refuse_unused_input(action, text, sending)
    ticket = _lock_for_move(session, actor, ticket_id, revision, TicketMove.DECIDE)
    decision, effects = new_decision(actor.name, ticket.revision + 1, action), Effects()
    if category is None and not out_of_scope:
        category, out_of_scope = _category_of_draft(session, ticket.draft)
    decision["category"] = _corrected_category(session, ticket, category)
    if action == "approve":
        reply, effects = _approve_reply(session, actor, ticket, decision, text, sending)
        if decision["category"] or out_of_scope:
            reply["category"] = None if out_of_scope else decision["category"]
    elif action == "redraft":
        _steer_redraft(session, decision, articles, instruction)
    decisions, effects_by_id = {ticket: decision}, {ticket.id: effects}
    learn_from_decisions(session, decisions, effects_by_id, reworded=reworded, out_of_scope=out_of_scope)
    _log_and_queue(session, TicketMove.DECIDE, decisions, effects_by_id)
    return ticket


def write_reply(
    session: Session, actor: Actor, ticket_id: UUID, *, revision: int, text: str, sending: SendOptions | None = None
) -> Ticket:
    """Records staff's own reply on a ticket that is not in review, and queues the run that sends it."""
    ticket = _lock_for_move(session, actor, ticket_id, revision, TicketMove.WRITE)
    if (run := session.get(Run, ticket.id)) and (run.decision or run.hold):
        raise Conflict("The last act on this ticket is still being carried out. Try again in a moment.")
    decision = new_decision(actor.name, ticket.revision + 1, "approve")
    _, effects = _approve_reply(session, actor, ticket, decision, text, sending or SendOptions())
    _log_and_queue(session, TicketMove.WRITE, {ticket: decision}, {ticket.id: effects})
    return ticket


def mark_spam(session: Session, actor: Actor, ticket_id: UUID, *, revision: int, block: bool = False) -> Ticket:
    """Closes the ticket, and keeps it closed if more is written. `block` also closes the sender's future tickets."""
    ticket = _lock_for_move(session, actor, ticket_id, revision, TicketMove.DECIDE)
    _close(session, actor, [ticket], as_spam=True, block=block)
    return ticket


def close_many(session: Session, actor: Actor, revisions: Mapping[UUID, int], *, as_spam: bool) -> int:
    """Returns how many tickets were closed. It skips those that are gone, or that `decide` would refuse."""
    actor.require("reviewer")
    tickets = transitions.lock_by_id(session, list(revisions)).values()
    acting = with_pending_action(session, tickets)
    unchanged = [one for one in tickets if one.revision == revisions[one.id] and not one.is_test]
    closing = [one for one in unchanged if one.can(TicketMove.DECIDE) and one.id not in acting]
    _close(session, actor, closing, as_spam=as_spam)
    return len(closing)


def _refuse_unused_input(action: DecisionKind, text: str | None, sending: SendOptions) -> None:
    if action == "close" and text and text.strip():
        raise InvalidInput("`close` sends nothing, so it takes no text. To send the text, use `approve`.")
    if action != "approve" and sending.action:
        raise InvalidInput(f"`{action}` runs no action. A call goes only with `approve`.")


def _lock_for_move(session: Session, actor: Actor, ticket_id: UUID, revision: int, move: TicketMove) -> Ticket:
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    ticket.require(move)
    refuse_while_acting(session, ticket)
    return ticket


def _approve_reply(
    session: Session, actor: Actor, ticket: Ticket, decision: Decision, text: str | None, sending: SendOptions
) -> tuple[Draft, Effects]:
    chosen_before = (ticket.route or {}).get("to")
    reply = approve(session, actor, ticket, decision, text, sending)
    effects = Effects() if sending.is_rerun else clear_spam(session, actor.name, ticket)
    if (ticket.route or {}).get("to") != chosen_before:
        effects["to"] = chosen_before
    return reply, effects


def _close(session: Session, actor: Actor, tickets: Sequence[Ticket], *, as_spam: bool, block: bool = False) -> None:
    decisions = {ticket: new_decision(actor.name, ticket.revision + 1, "close") for ticket in tickets}
    effects = {one.id: mark_as_spam(session, actor, one, block=block) if as_spam else Effects() for one in tickets}
    learn_from_decisions(session, decisions, effects, reworded=None, out_of_scope=as_spam)
    _log_and_queue(session, TicketMove.DECIDE, decisions, effects)


def _category_of_draft(session: Session, draft: Draft | None) -> tuple[str | None, bool]:
    """The category that staff chose with a draft that has come back, and whether they found that none fits."""
    chosen = draft.get("category", "") if draft else ""
    return chosen if chosen and session.get(Category, chosen) else None, chosen is None


def _corrected_category(session: Session, ticket: Ticket, category: str | None) -> str | None:
    """A category that came with the draft, as from a fork, counts as a correction even if the ticket has it."""
    if not category or (category == ticket.category and category != (ticket.draft and ticket.draft.get("category"))):
        return None
    if storable(category) != category or session.get(Category, category) is None:
        raise InvalidInput(f"There is no category called {category[:100]!r}.")
    return category


def _steer_redraft(session: Session, decision: Decision, articles: Sequence[str], instruction: str) -> None:
    if articles := list(dict.fromkeys(map(storable, articles))):
        if len(articles) > MOST_ARTICLES:
            raise InvalidInput(f"Pick up to {MOST_ARTICLES} articles.")
        if unusable := set(articles) - published_versions(session, articles).keys():
            raise InvalidInput(f"There is no published article {min(unusable)[:200]!r}.")
        decision["articles"] = articles
    if instruction.strip():
        decision["instruction"] = checked_text(instruction, "The instruction", LONGEST_INSTRUCTION)


def _log_and_queue(
    session: Session, move: TicketMove, decisions: Mapping[Ticket, Decision], effects: Mapping[UUID, Effects]
) -> None:
    for ticket, decision in decisions.items():
        draft = decision["draft"]
        audit.record(
            session,
            "decision",
            actor=decision["actor"],
            ticket_id=ticket.id,
            revision=ticket.revision,
            action=decision["action"],
            edited=draft is not None and draft["text"] != (ticket.draft and ticket.draft["text"]),
            category=decision["category"],
            effects=effects[ticket.id],
        )
        ticket.unsent = None
    transitions.staff_decided(session, move, decisions)
