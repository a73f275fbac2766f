"""Drafts a recall's corrections, and brings each into review until someone sends or dismisses it."""

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict
from ticket_agent.knowledge.articles import current_articles, published_versions, read_versions
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.bulk import among
from ticket_agent.storage.database import Database
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.articles import ArticleVersion
from ticket_agent.storage.models.replay import Fork, Recall
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Draft, Source, as_correction
from ticket_agent.tickets import decisions, transitions
from ticket_agent.tickets.replies import is_staff_work
from ticket_agent.tickets.verdicts import void_reviews
from ticket_agent.workflow.graph.state import Steering, used_other_requester
from ticket_agent.workflow.replay.forks.adoption import put_in_review
from ticket_agent.workflow.replay.history import read_history
from ticket_agent.workflow.replay.recalls.affected import mistake_between
from ticket_agent.workflow.replay.recalls.mistakes import Mistake
from ticket_agent.workflow.replay.recalls.states import STATE, STATES, TICKET_IS_FREE, UNSENT, WAITING, state_of

PREFACE = "Our earlier reply contained a mistake, and we are sorry. Here is the correct information."
# The opening that is used when no article is left to give the correct information.
RETRACTION = "Our earlier reply contained a mistake, and we are sorry. Please do not rely on it."
# A correction waits this long after its ticket is closed, so that whoever closed it can still undo that.
UNDO_SECONDS = 15


def steering_for(session: Session, fork: Fork) -> Steering | None:
    """The articles and the instruction to draft a correction from. None if its article is no longer published."""
    mistake, current = _mistake_of(session, fork)
    if current.status != "published":
        return None
    steering = Steering(articles=list(dict.fromkeys([current.article_id, *fork.edits.get("sources", [])])))
    if right := _right_sentences(mistake, fork):
        instruction = f"An earlier reply was wrong, and has been apologised for. Tell the customer this: {right}"
        steering["instruction"] = instruction[: decisions.LONGEST_INSTRUCTION]
    return steering


def settle_correction(session: Session, ticket: Ticket, fork: Fork, replaces: Draft | None) -> None:
    """Completes a correction that has just been drafted, and puts it in review if its ticket is free.

    The caller commits this together with the fork's result. `replaces` is the draft that the fork had before.
    """
    mistake, current = _mistake_of(session, fork)
    body, preface = _body(mistake, current, fork), session.get_one(Recall, fork.recall_id).preface
    opening = preface if body or preface not in ("", PREFACE) else RETRACTION
    fork.draft = as_correction(body, {"fork": str(fork.id), "opening": opening})
    if fork.correction is None:
        fork.correction = "needed" if _answer_changes(mistake, fork.sent_text or "", body) else "unchanged"
    state = state_of(session, fork)
    is_free = session.scalar(select(TICKET_IS_FREE).where(Ticket.id == ticket.id))
    if state == "in_review" and ticket.draft and ticket.draft != fork.draft:
        # The article has changed again. A draft that staff have worked on stays in place, marked as outdated.
        if ticket.draft == replaces or not is_staff_work(ticket.draft):
            put_in_review(session, ticket, fork, audit.ASSISTANT)
    elif state in WAITING and is_free:
        put_in_review(session, ticket, fork, audit.ASSISTANT)
    elif state in WAITING and replaces is None:
        audit.record(session, "correction_waits", ticket_id=ticket.id)


def resume_corrections(database: Database) -> None:
    """A periodic chore. It redrafts each owed correction whose ticket has become free, which puts it in review."""
    with database.transaction() as session:
        waits = (Fork.correction == "needed") & (Fork.status == "done") & TICKET_IS_FREE
        draft_again(session, waits & (STATE == "ticket_open"), delay=UNDO_SECONDS)


def draft_again(session: Session, which: ColumnElement[bool], delay: float = 0) -> None:
    """Makes corrections due again, except locked ones, which are in use. `which` may refer to their tickets."""
    chosen = select(Fork.id).join(Ticket).where(Fork.recall_id.is_not(None), which)
    if ids := session.scalars(chosen.with_for_update(of=Fork, skip_locked=True)).all():
        due = update(Fork).where(among(Fork.id, ids)).values(status="running", due_at=seconds_from_now(delay))
        session.execute(due.values(lease=None, attempts=0, last_error=None))


def put_correction_in_review(session: Session, actor: Actor, ticket: Ticket, fork: Fork, revision: int | None) -> None:
    """Puts a correction in review, even one that was left out or dismissed. An outdated one is redrafted first.

    To replace another draft, the caller must show that they have seen it, by giving the ticket's `revision`.
    """
    session.refresh(fork, with_for_update=True)
    state = state_of(session, fork)
    if state in ("in_review", "sending", "sent"):
        raise Conflict(f"This correction is {STATES[state]} already.")
    ticket.require(TicketMove.AMEND)
    if ticket.status == "review" and revision != ticket.revision:
        raise Conflict("The ticket has another draft in review. Open it, to put the correction in its place.")
    fork.correction = "needed"
    if _is_current(session, ticket, fork):
        void_reviews(session, [ticket])
        put_in_review(session, ticket, fork, actor.name)
    else:
        fork.adopted = False
        draft_again(session, Fork.id == fork.id)
        audit.record(session, "correction_wanted", actor=actor.name, ticket_id=ticket.id)


def dismiss_correction(session: Session, actor: Actor, ticket: Ticket, fork: Fork) -> None:
    """Records that the customer is not to get the correction, and takes it out of review if it is there."""
    state = state_of(session, fork)
    if state not in UNSENT:
        raise Conflict(f"This correction is {STATES[state]}, so it cannot be dismissed.")
    if state == "in_review":
        ticket.require(TicketMove.DECIDE)
        if ticket.settled_revision < ticket.asked_revision:
            # The correction had replaced the draft for a message that still needs an answer.
            transitions.start_over(session, ticket)
        else:
            decisions.decide(session, actor, ticket.id, revision=ticket.revision, action="close")
    fork.correction = "dismissed"
    audit.record(session, "correction_dismissed", actor=actor.name, ticket_id=ticket.id)


def _mistake_of(session: Session, fork: Fork) -> tuple[Mistake, ArticleVersion]:
    recall = session.get_one(Recall, fork.recall_id)
    [wrong] = read_versions(session, [(recall.article_id, recall.wrong_version)])
    current = current_articles(session, [recall.article_id])[recall.article_id]
    return mistake_between(wrong, current), current


def _right_sentences(mistake: Mistake, fork: Fork) -> str:
    """What the article now says in place of what this customer was told."""
    passed_on = mistake.compare(fork.sent_text or "").wrong
    return " ".join(dict.fromkeys(change.right.text for change in passed_on if change.right))


def _body(mistake: Mistake, current: ArticleVersion, fork: Fork) -> Draft | None:
    """The fork's draft, or the corrected sentences themselves if a quote from a long article has missed them."""
    draft, right = fork.draft, _right_sentences(mistake, fork)
    needed = mistake.compare(right).corrected
    if not right or (draft and (draft["kind"] == "written" or needed <= mistake.compare(draft["text"]).corrected)):
        return draft
    source = Source(article=current.article_id, version=current.version)
    return Draft(text=right, kind="quoted", cited_text=f"{right} [1]", sources=[source], findings=[])


def _answer_changes(mistake: Mistake, sent: str, new: Draft | None) -> bool:
    if new is None:
        return True
    if sent.split() == new["text"].split():
        return False
    # If the article only gained sentences, a model's new draft is a correction only if it includes one of them.
    only_added = mistake.added and not mistake.changes
    return not only_added or new["kind"] != "written" or mistake.says_what_was_added(new["text"])


def _is_current(session: Session, ticket: Ticket, fork: Fork) -> bool:
    """Whether the fork's draft cites today's article versions, and used no data of another requester."""
    if fork.status != "done" or fork.draft is None:
        return False
    article, sources = session.get_one(Recall, fork.recall_id).article_id, fork.draft["sources"]
    published = published_versions(session, [article, *(source["article"] for source in sources)])
    if any(article not in published or published.get(one["article"]) != one["version"] for one in sources):
        return False
    return not used_other_requester(read_history(session, fork.id)[-1].state, ticket.customer_key)
