"""The worker's part of a backtest: two dry runs for each past ticket. No checkpoint or ticket is written."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any
from uuid import uuid4

from sqlalchemy import exists, select

from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.request import DraftRequest, DraftResult, OnText, ToolRequest
from ticket_agent.assistant.tools.session import ToolSession
from ticket_agent.base.reasons import Why
from ticket_agent.base.settings import Settings
from ticket_agent.knowledge.search.snapshot import with_proposals
from ticket_agent.storage import leases
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.replay import Backtest, BacktestCase, TurnVerdict
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.types import Draft, ModelCall
from ticket_agent.workflow.graph.context import ResourceCache, Resources
from ticket_agent.workflow.graph.state import TicketState, model_failed, question_of
from ticket_agent.workflow.replay.backtests.past_turns import PastTicket, read_past_tickets
from ticket_agent.workflow.replay.backtests.planning import Candidate
from ticket_agent.workflow.replay.dry_run import attempt, dry_run

# The resources of this many backtests stay in memory.
CANDIDATES_KEPT = 2
# A live ticket that has waited this long stops backtests from taking more work.
LIVE_BACKLOG_SECONDS = 0.25
# A report counts each of these verdicts under another name.
REPORTED_AS: dict[str, TurnVerdict] = {"waiting": "undecided", "void": "undecided", "edited": "rewritten"}

# Today's resources and the candidate's. For an empty candidate they are the same object.
type Sides = tuple[Resources, Resources]
type Answer = tuple[str | None, list[ModelCall]]


class BacktestRunner:
    def __init__(self, database: Database, settings: Settings, resources: ResourceCache) -> None:
        self._database, self._settings, self._resources = database, settings, resources
        self._sides: dict[int, Sides] = {}
        self._drafters: dict[str | None, Drafter] = {}
        self._preparing = asyncio.Lock()
        self._read = Batcher(self._read_all)
        self._record = Batcher(self._record_all)

    def claim(self, limit: int) -> list[BacktestCase]:
        live_work_waits = exists().where(Run.due_at <= leases.seconds_from_now(-LIVE_BACKLOG_SECONDS))
        due = select(BacktestCase).filter_by(status="running").where(~live_work_waits).order_by(BacktestCase.due_at)
        with self._database.transaction() as session:
            return leases.claim(session, BacktestCase, due, limit, self._settings.lease_seconds)

    async def run(self, case: BacktestCase) -> str | None:
        """Returns why the case failed, or None if it did not."""
        name = f"The backtest of ticket {case.ticket_id}"
        result = await attempt(self._compare, case, self._settings.run_deadline, name)
        if isinstance(result, str):
            await self._record((case, {"status": "failed", "review_reason": Why.REHEARSAL_FAILED(cause=result)}))
            return result
        await self._record((case, result))
        return None

    async def close(self) -> None:
        for drafter in self._drafters.values():
            await drafter.close()

    async def _compare(self, case: BacktestCase) -> dict[str, Any]:
        """Runs the ticket's turn with today's set-up and with the candidate. Returns the values for the case's row."""
        if (past := await self._read(case)) is None:
            return {"status": "skipped"}
        turn, requester, is_learned = past
        # The classifier already knows the answer for a ticket that it has learned, so that keeps its recorded triage.
        start = turn.start.state.copy()
        start["steering"] = {"triage": turn.triage} if is_learned and turn.triage else None
        todays, candidates = await self._sides_of(case.backtest_id)
        drafters = {side.drafter: CachingDrafter(side.drafter) for side in (todays, candidates)}

        async def run_with(side: Resources) -> TicketState:
            # A shallow copy keeps the batchers, which all cases share.
            resources = copy(side)
            resources.drafter = drafters[side.drafter]
            return (await dry_run(uuid4(), start, "classify", resources, requester)).state

        today = new = await run_with(todays)
        # If the model is down, a second run would say nothing about the candidate.
        if candidates is not todays and not model_failed(today):
            new = await run_with(candidates)
        triage, todays_draft, new_draft = new.get("triage"), today.get("draft"), new.get("draft")
        return {
            "status": "failed" if model_failed(new) else "done",
            "question": question_of(start),
            "category": triage["category"] if triage else None,
            "fate": REPORTED_AS.get(turn.verdict, turn.verdict),
            "old_draft": turn.draft,
            "sent_text": turn.sent_text,
            "todays_draft": todays_draft["text"] if todays_draft else None,
            "sends_today": Why.WOULD_SEND.is_in(today.get("review_reason")),
            "new_draft": new_draft["text"] if new_draft else None,
            "draft_differs": _differ(todays_draft, new_draft),
            "would_send": Why.WOULD_SEND.is_in(new.get("review_reason")),
            "review_reason": new.get("review_reason"),
            "model_calls": sum(len(drafter.calls) for drafter in drafters.values()),
        }

    async def _sides_of(self, backtest_id: int) -> Sides:
        async with self._preparing:
            if backtest_id not in self._sides:
                for older in list(self._sides)[: 1 - CANDIDATES_KEPT]:
                    del self._sides[older]
                candidate, generation = await asyncio.to_thread(self._read_candidate, backtest_id)
                live = await self._resources.at_least(generation)
                today = changed = await asyncio.to_thread(self._resources_for, Candidate(), live)
                if candidate != Candidate():
                    changed = await asyncio.to_thread(self._resources_for, candidate, live)
                if (model := changed.settings.model) != live.settings.model:
                    changed.drafter = self._drafters[model] = self._drafters.get(model) or Drafter(changed.settings)
                self._sides[backtest_id] = today, changed
            return self._sides[backtest_id]

    def _read_candidate(self, backtest_id: int) -> tuple[Candidate, int]:
        with self._database.reading() as session:
            candidate = Candidate.model_validate(session.get_one(Backtest, backtest_id).candidate)
            return candidate, installation(session).generation

    def _resources_for(self, candidate: Candidate, today: Resources) -> Resources:
        with self._database.reading() as session:
            articles, policies = candidate.proposed_articles(session), candidate.proposed_policies(session)
        snapshot = with_proposals(self._database, today.snapshot, articles)
        guidance = today.guidance if candidate.guidance is None else candidate.guidance
        settings = today.settings.model_copy(update={"model": candidate.model or today.settings.model})
        return replace(today, snapshot=snapshot, index=None, policies=policies, guidance=guidance, settings=settings)

    def _read_all(self, cases: list[BacktestCase]) -> list[PastTicket | None]:
        ids = [case.ticket_id for case in cases]
        with self._database.reading() as session:
            return list(map(read_past_tickets(session, ids).get, ids))

    def _record_all(self, results: list[tuple[BacktestCase, dict[str, Any]]]) -> list[None]:
        by_lease = {case.lease: result for case, result in results}
        held = select(BacktestCase).filter_by(status="running").where(BacktestCase.lease.in_(by_lease))
        with self._database.transaction() as session:
            for case in session.scalars(held.order_by(BacktestCase.ticket_id).with_for_update()):
                for name, value in (by_lease[case.lease] | {"lease": None}).items():
                    setattr(case, name, value)
        return [None] * len(results)


def _differ(one: Draft | None, other: Draft | None) -> bool:
    """A model words each draft anew, so two of its drafts differ only if they cite different article versions."""
    if one is None or other is None or one["text"] == other["text"]:
        return (one is None) != (other is None)
    cited = [{(source["article"], source["version"]) for source in draft["sources"]} for draft in (one, other)]
    return cited[0] != cited[1] or not one["kind"] == other["kind"] == "written"


class CachingDrafter(Drafter):
    """Asks another drafter, but only once for each request of one backtest case.

    A model words each answer anew, so without this the two sides would differ even where they ask the same thing.
    """

    def __init__(self, drafter: Drafter) -> None:
        self.has_model, self._drafter = drafter.has_model, drafter
        # The calls that really reached the model.
        self.calls: list[ModelCall] = []
        self._drafts: dict[str, tuple[DraftResult, list[Sequence[ToolRequest]]]] = {}
        self._answers: dict[str, Answer] = {}

    async def draft(
        self, request: DraftRequest, on_text: OnText | None = None, tools: ToolSession | None = None
    ) -> DraftResult:
        # Scores are left out of the key: a change to any article moves them all, and the model never sees them.
        key = repr(replace(request, hits=[replace(hit, fit=0) for hit in request.hits]))
        if key in self._drafts:
            drafted, used = self._drafts[key]
            if tools:
                # The tool calls are repeated, because look-ups and a proposed action affect whether a draft is sent.
                for requests in used:
                    await tools.use(requests)
            return drafted
        drafted = await self._drafter.draft(request, on_text, tools)
        self._drafts[key] = drafted, tools.steps if tools else []
        self.calls += drafted.calls
        return drafted

    async def summarise(self, summary: str, turns: Sequence[tuple[str, str]]) -> Answer:
        return await self._once(self._drafter.summarise, summary, turns)

    async def second_opinion(self, text: str, candidates: Mapping[str, str]) -> Answer:
        return await self._once(self._drafter.second_opinion, text, candidates)

    async def _once(self, ask: Callable[..., Awaitable[Answer]], *arguments: object) -> Answer:
        key = repr((ask.__name__, arguments))
        if key not in self._answers:
            self._answers[key] = await ask(*arguments)
            self.calls += self._answers[key][1]
        return self._answers[key]
