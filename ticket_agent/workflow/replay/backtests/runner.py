"""A worker's part of a backtest. It keeps no checkpoints and changes no ticket."""

import asyncio
import logging
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import setup_of
from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.prompt import PROMPT_VERSION
from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.settings import Settings
from ticket_agent.knowledge.search.snapshot import with_proposals
from ticket_agent.storage import leases
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.replay import Backtest, BacktestCase
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.models.triage import Example
from ticket_agent.storage.types.drafts import Draft
from ticket_agent.workflow.graph.context import ResourceCache, Resources
from ticket_agent.workflow.graph.requester import Requester
from ticket_agent.workflow.graph.state import TicketState, question_of
from ticket_agent.workflow.replay.backtests.model_cache import CachingDrafter
from ticket_agent.workflow.replay.backtests.past_turns import PastTurn, imported_turn, last_turn, recorded_verdicts
from ticket_agent.workflow.replay.backtests.planning import Candidate
from ticket_agent.workflow.replay.dry_run import dry_run, requester_for_replay
from ticket_agent.workflow.replay.history import SavedCheckpoint, read_history
from ticket_agent.workflow.replay.sent_replies import sent_replies
from ticket_agent.workflow.runs.claims import HAS_OTHER_TICKETS

log = logging.getLogger(__name__)

ATTEMPTS = 3
CANDIDATES_KEPT = 2
# A live ticket that has waited this long stops backtests from taking more work.
LIVE_BACKLOG_SECONDS = 0.25


class Sides(NamedTuple):
    today: Resources
    candidate: Resources


class SideResult(NamedTuple):
    category: str | None
    draft: Draft | None
    reason: Reason | None
    model_failed: bool


class BacktestRunner:
    def __init__(self, database: Database, settings: Settings, resources: ResourceCache) -> None:
        self._database, self._settings, self._resources = database, settings, resources
        self._sides: dict[int, Sides] = {}
        self._drafters: dict[str, Drafter] = {}
        self._preparing = asyncio.Lock()
        self._read = Batcher(self._read_turns)
        self._record = Batcher(self._record_all)

    def claim(self, limit: int) -> list[BacktestCase]:
        live_work_waits = exists().where(Run.due_at <= leases.seconds_from_now(-LIVE_BACKLOG_SECONDS))
        due = select(BacktestCase).filter_by(status="running").where(~live_work_waits).order_by(BacktestCase.due_at)
        with self._database.transaction() as session:
            return leases.claim(session, BacktestCase, due, limit, self._settings.lease_seconds)

    async def run(self, case: BacktestCase) -> str | None:
        """Returns why it failed, if it did."""
        result, cause = None, "its worker stopped"
        if case.attempts <= ATTEMPTS:
            try:
                async with asyncio.timeout(self._settings.run_deadline):
                    result = await self._compare(case)
            except Exception as error:
                log_failure(log, f"The backtest of ticket {case.ticket_id} failed", error)
                cause = describe_error(error)
        await self._record((case, result or {"status": "failed", "review_reason": Why.REHEARSAL_FAILED(cause=cause)}))
        return None if result else cause

    async def close(self) -> None:
        for drafter in self._drafters.values():
            await drafter.close()

    async def _compare(self, case: BacktestCase) -> dict[str, Any]:
        if (past := await self._read(case)) is None:
            return {"status": "skipped"}
        turn, requester, learned = past
        # The classifier knows the answer for a ticket that it has learned, so such a one keeps its recorded triage.
        start: TicketState = {
            **turn.start.state,
            "steering": {"triage": turn.triage} if learned and turn.triage else None,
        }
        sides = await self._prepared(case.backtest_id)
        drafters = {side.drafter: CachingDrafter(side.drafter) for side in sides}
        today = new = await _outcome(start, sides.today, drafters[sides.today.drafter], requester)
        # A model that is down says nothing about the candidate.
        if sides.candidate is not sides.today and not today.model_failed:
            new = await _outcome(start, sides.candidate, drafters[sides.candidate.drafter], requester)
        return {
            "status": "failed" if new.model_failed else "done",
            "question": question_of(start),
            "category": new.category,
            "fate": turn.fate,
            "old_draft": turn.draft,
            "sent_text": turn.sent_text,
            "todays_draft": today.draft["text"] if today.draft else None,
            "sends_today": Why.WOULD_SEND.is_in(today.reason),
            "new_draft": new.draft["text"] if new.draft else None,
            "draft_differs": _differ(today.draft, new.draft),
            "would_send": Why.WOULD_SEND.is_in(new.reason),
            "review_reason": new.reason,
            "model_calls": sum(len(drafter.calls) for drafter in drafters.values()),
        }

    async def _prepared(self, backtest_id: int) -> Sides:
        async with self._preparing:
            if backtest_id not in self._sides:
                for older in list(self._sides)[: 1 - CANDIDATES_KEPT]:
                    del self._sides[older]
                candidate, generation = await asyncio.to_thread(self._read_candidate, backtest_id)
                live = await self._resources.at_least(generation)
                today = changed = await asyncio.to_thread(self._apply, Candidate(), live)
                if candidate != Candidate():
                    changed = await asyncio.to_thread(self._apply, candidate, live)
                if candidate.model and candidate.model != self._settings.model:
                    if candidate.model not in self._drafters:
                        self._drafters[candidate.model] = Drafter(self._settings_of(candidate))
                    changed = replace(changed, drafter=self._drafters[candidate.model])
                self._sides[backtest_id] = Sides(today, changed)
            return self._sides[backtest_id]

    def _settings_of(self, candidate: Candidate) -> Settings:
        return self._settings.model_copy(update={"model": candidate.model or self._settings.model})

    def _read_candidate(self, backtest_id: int) -> tuple[Candidate, int]:
        with self._database.reading() as session:
            candidate = Candidate.model_validate(session.get_one(Backtest, backtest_id).candidate)
            return candidate, installation(session).generation

    def _apply(self, candidate: Candidate, today: Resources) -> Resources:
        with self._database.reading() as session:
            articles, policies = candidate.proposed_articles(session), candidate.proposed_policies(session)
        snapshot = with_proposals(self._database, today.snapshot, articles)
        guidance = today.guidance if candidate.guidance is None else candidate.guidance
        # Autonomy was earned by today's model and guidance, so with others it would pause.
        setup = setup_of(
            self._settings_of(candidate), today.encoder.name, guidance, PROMPT_VERSION, today.tools.fingerprint
        )
        return replace(today, snapshot=snapshot, index=None, policies=policies, guidance=guidance, setup=setup)

    def _read_turns(self, cases: list[BacktestCase]) -> list[tuple[PastTurn, Requester, bool] | None]:
        """Each ticket's last turn, its customer as of then, and whether the classifier has it among its examples."""
        ids = [case.ticket_id for case in cases]
        with self._database.reading() as session:
            sent, verdicts = sent_replies(session, ids), recorded_verdicts(session, ids)
            tickets = {ticket.id: ticket for ticket in session.scalars(select(Ticket).where(Ticket.id.in_(ids)))}
            histories = [read_history(session, ticket_id) for ticket_id in ids]
            turns = [
                last_turn(ticket_id, history, sent[ticket_id], verdicts)
                if history
                else _imported_turn(session, tickets.get(ticket_id))
                for ticket_id, history in zip(ids, histories, strict=True)
            ]
            texts = [question_of(turn.start.state) if turn else "" for turn in turns]
            examples = select(Example.ticket_id, Example.text).where(
                Example.ticket_id.in_(ids) | Example.text.in_(texts)
            )
            learned = {value for example in session.execute(examples) for value in example}
            returning = set(session.scalars(select(Ticket.id).where(Ticket.id.in_(ids), HAS_OTHER_TICKETS)))
        return [
            (
                turn,
                _as_of(tickets[ticket_id], history, turn, ticket_id in returning),
                not learned.isdisjoint((ticket_id, text)),
            )
            if turn
            else None
            for turn, history, ticket_id, text in zip(turns, histories, ids, texts, strict=True)
        ]

    def _record_all(self, results: list[tuple[BacktestCase, dict[str, Any]]]) -> list[None]:
        by_lease = {case.lease: result for case, result in results}
        mine = select(BacktestCase).filter_by(status="running").where(BacktestCase.lease.in_(by_lease))
        with self._database.transaction() as session:
            for case in session.scalars(mine.order_by(BacktestCase.ticket_id).with_for_update()):
                for name, value in (by_lease[case.lease] | {"lease": None}).items():
                    setattr(case, name, value)
        return [None] * len(results)


def _imported_turn(session: Session, ticket: Ticket | None) -> PastTurn | None:
    if ticket is None:
        return None
    message = select(Message).filter_by(ticket_id=ticket.id, kind="message").order_by(Message.id).limit(50)
    return imported_turn(ticket, session.scalars(message).all())


def _as_of(ticket: Ticket, history: list[SavedCheckpoint], turn: PastTurn, has_other_tickets: bool) -> Requester:
    has_past = has_other_tickets or turn.start.revision > 1
    requester = requester_for_replay(ticket, history, turn.start)
    return replace(requester, has_past=has_past, until=turn.start.created_at, may_look_up=False)


async def _outcome(start: TicketState, resources: Resources, drafter: Drafter, requester: Requester) -> SideResult:
    # A shallow copy keeps the batchers, which all cases share.
    resources = copy(resources)
    resources.drafter = drafter
    state = (await dry_run(uuid4(), start, "classify", resources, requester)).state
    triage, research = state.get("triage"), state.get("research")
    failed = bool(research and research["calls"] and research["calls"][-1]["error"])
    return SideResult(triage["category"] if triage else None, state.get("draft"), state.get("review_reason"), failed)


def _differ(one: Draft | None, other: Draft | None) -> bool:
    """A model words each draft anew, so other words count as another answer only when they rest on other articles."""
    if one is None or other is None or one["text"] == other["text"]:
        return (one is None) != (other is None)
    cited = [{(source["article"], source["version"]) for source in draft["sources"]} for draft in (one, other)]
    return cited[0] != cited[1] or not one["kind"] == other["kind"] == "written"
