"""Starting a recall of the replies that passed on an article's mistake, and reporting on it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.bulk import insert_packed, pack
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.replay import Fork, Recall
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets import reruns
from ticket_agent.workflow.replay.recalls.affected import AffectedReply, RecallScope, cites, find_affected, scope_of
from ticket_agent.workflow.replay.recalls.corrections import PREFACE, draft_again
from ticket_agent.workflow.replay.recalls.states import STATE, STATES, UNSENT, has_correction_in_review

LONGEST_PREFACE = 1000


@dataclass(frozen=True)
class RecallReport:
    recall: Recall
    # The number of corrections in each state.
    counts: Counter[str]

    @property
    def headline(self) -> str:
        counts = [f"{self.counts[state]:,} {words}" for state, words in STATES.items() if self.counts[state]]
        return f"Corrections: {', '.join(counts)}" if counts else "No replies."


def recallable(session: Session, article: str, version: int) -> RecallScope:
    scope = scope_of(session, article, version)
    if scope.wrong is scope.current:
        raise InvalidInput("That is the current version. Correct or withdraw the article first.")
    return scope


def lock_recalls(session: Session, article: str) -> None:
    """Locks the article's recalls until the commit, so that two clicks cannot recall the same replies twice."""
    session.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"recall {article}"))))


def start_recall(
    session: Session,
    actor: Actor,
    article: str,
    version: int,
    preface: str = PREFACE,
    *,
    leave_out: Collection[UUID] = (),
    include: Collection[UUID] = (),
) -> Recall:
    """Drafts a correction for each customer who was misled. Call `refresh_drafts` after the commit.

    `leave_out` and `include` name the tickets on which the admin overrules that judgement.
    """
    actor.require("admin")
    lock_recalls(session, article)
    scope = recallable(session, article, version)
    found, leave_out, include = find_affected(session, scope), set(leave_out), set(include)
    if both := leave_out & include:
        raise InvalidInput(f"{_name(session, min(both))} is both left out and included.")
    if unknown := (leave_out | include) - {affected.ticket_id for affected in found}:
        raise InvalidInput(
            f"{_name(session, min(unknown))} is not among the replies, or another recall has dealt with it. "
            "Nothing was started."
        )
    # Unsent corrections from earlier recalls may contain this mistake themselves, so they are drafted again.
    earlier = Fork.recall_id.in_(select(Recall.id).filter_by(article_id=article))
    outdated = cites(Fork.draft, article, scope.numbers) | cites(Ticket.draft, article, scope.numbers)
    draft_again(session, earlier & (outdated | (Fork.status == "failed")) & STATE.in_(UNSENT))
    recall = Recall(
        article_id=article,
        wrong_version=version,
        wrong_versions=scope.numbers,
        corrected_version=scope.current.version,
        preface=checked_text(preface, "The opening", LONGEST_PREFACE) if preface.strip() else "",
        actor=actor.name,
    )
    session.add(recall)
    session.flush()
    forks = [_fork_for(one, recall, one.ticket_id in leave_out, one.ticket_id in include) for one in found]
    if forks:
        session.connection().execute(insert_packed(Fork, list(forks[0])), {"forks": pack(forks)})
    count = sum(fork["status"] == "running" for fork in forks)
    audit.record(session, "recall_started", actor=actor.name, article=article, version=version, count=count)
    return recall


def refresh_drafts(database: Database, actor: Actor, recall: Recall) -> None:
    """Redrafts the drafts in review that cite a wrong version. Until then, they are marked as outdated."""
    # This article's corrections are left to their forks, as they may answer an earlier question than the last one.
    has_own_fork = has_correction_in_review(Recall.article_id == recall.article_id)
    reruns.redraft_all(database, actor, cites(Ticket.draft, recall.article_id, recall.wrong_versions) & ~has_own_fork)


def find_recall(session: Session, recall_id: int) -> Recall:
    if recall := session.get(Recall, recall_id):
        return recall
    raise NotFound("There is no such recall.")


def read_recall(session: Session, recall_id: int) -> RecallReport:
    recall = find_recall(session, recall_id)
    states = select(STATE.label("state")).select_from(Fork).join(Ticket).where(Fork.recall_id == recall.id).subquery()
    counts = session.execute(select(states.c.state, func.count()).group_by(states.c.state))
    return RecallReport(recall, Counter(dict(counts.all())))


def list_recalls(session: Session, article: str) -> Sequence[Recall]:
    return session.scalars(select(Recall).filter_by(article_id=article).order_by(Recall.id.desc())).all()


def _fork_for(affected: AffectedReply, recall: Recall, left_out: bool, included: bool) -> dict[str, Any]:
    """A reply that gets no correction has a fork too, which is run only if someone later asks for the correction."""
    is_drafted = included or (affected.is_misled and not left_out)
    return {
        "id": uuid4(),
        "ticket_id": affected.ticket_id,
        "ticket_revision": affected.revision,
        "checkpoint_id": affected.checkpoint_id,
        "edits": {"sources": [source["article"] for source in affected.reply.sources]},
        "articles": "today",
        "actor": recall.actor,
        "recall_id": recall.id,
        "sent_text": affected.reply.text,
        "status": "running" if is_drafted else "done",
        "correction": "needed" if included else None if is_drafted else "left_out" if left_out else "unchanged",
    }


def _name(session: Session, ticket_id: UUID) -> str:
    number = session.scalar(select(Ticket.number).filter_by(id=ticket_id))
    return f"Ticket #{number}" if number else f"Ticket {ticket_id}"
