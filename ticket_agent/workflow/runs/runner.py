"""One run, from its claim to its commit. No database connection is held in between."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple
from uuid import UUID

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphRecursionError
from sqlalchemy import update
from sqlalchemy.exc import SQLAlchemyError

from ticket_agent.assistant.rules import first_match
from ticket_agent.base.logs import describe_error, log_event, log_failure
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.settings import Settings
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Progress, Run
from ticket_agent.storage.models.tickets import Author
from ticket_agent.storage.service_health import MODEL, HealthLog
from ticket_agent.storage.types.calls import ModelCall
from ticket_agent.storage.types.decisions import Hold, new_decision
from ticket_agent.workflow.graph import checkpoints
from ticket_agent.workflow.graph.build import STEP_LIMIT
from ticket_agent.workflow.graph.context import ResourceCache, RunContext
from ticket_agent.workflow.graph.requester import Requester
from ticket_agent.workflow.runs.claims import WINDOW_MESSAGES, Claim, read_between, release
from ticket_agent.workflow.runs.commit import commit_runs
from ticket_agent.workflow.runs.thread import Thread

log = logging.getLogger(__name__)

# Seconds before each further attempt. A dead worker uses an attempt up too, so a ticket cannot kill workers for ever.
RETRY_DELAYS = (0.5, 1, 2, 4)
ATTEMPTS = len(RETRY_DELAYS) + 1


class RunResult(NamedTuple):
    queued_a_reply: bool = False
    model_answered: bool = False
    error: str | None = None


class Runner:
    def __init__(self, database: Database, settings: Settings, resources: ResourceCache) -> None:
        self._database = database
        self._settings = settings
        self._resources = resources
        self._health = HealthLog(database)
        self._load_head = Batcher(self._load_heads)
        self._commit = Batcher(self._commit_all)

    async def run(self, claim: Claim) -> RunResult:
        try:
            thread = await (self._give_up(claim) if claim.attempts > ATTEMPTS else self._advance(claim))
            committed, reply = await self._commit(thread), bool(thread.state.get("reply"))
            outcome = {"ticket": claim.ticket_id, "revision": claim.revision, "reply": reply}
            log_event(log, "run committed" if committed else "run overtaken", **outcome)
            cause = _why_model_failed(thread.calls)
            if thread.calls and self._health.should_record(MODEL, cause):
                await asyncio.to_thread(self._health.record, MODEL, cause)
            return RunResult(committed and reply, bool(thread.calls) and cause is None)
        except Exception as error:
            log_failure(log, f"Attempt {claim.attempts} at a run failed", error, ticket=claim.ticket_id)
            await asyncio.to_thread(self._release, claim, describe_error(error))
            return RunResult(error=describe_error(error))

    async def _advance(self, claim: Claim) -> Thread:
        thread = Thread(claim, await self._load_head(claim) if claim.ticket.checkpoint_id else None)
        if len(claim.window) == WINDOW_MESSAGES and thread.summary["facts_through"] < int(claim.window[0].id):
            thread.missed = await asyncio.to_thread(self._read_missed, thread)
        if claim.hold:
            await thread.hold(claim.hold)
            return thread
        deadline = asyncio.timeout(self._settings.run_deadline)
        try:
            async with deadline:
                await self._go_through_graph(thread)
        except TimeoutError:
            if not deadline.expired():
                raise
            await thread.hold(_hold(claim, Why.OUT_OF_TIME(seconds=self._settings.run_deadline)))
        except GraphRecursionError:
            await thread.hold(_hold(claim, Why.OUT_OF_STEPS(steps=STEP_LIMIT)))
        return thread

    async def _go_through_graph(self, thread: Thread) -> None:
        claim, ticket = thread.claim, thread.claim.ticket
        decision = claim.decision
        has_past = ticket.has_other_tickets or claim.revision > 1
        context = RunContext(
            await self._resources.at_least(ticket.generation),
            claim.revision,
            Requester(claim.ticket_id, ticket.customer_key, ticket.customer, ticket.verified, has_past),
            calls=thread.calls,
            is_test=ticket.is_test,
        )
        async with AsyncExitStack() as watched:
            if ticket.is_test or (decision and decision["action"] == "redraft" and not decision.get("as_before")):
                context.progress = thread.progress = Progress(steps=[], text="")
                await watched.enter_async_context(published(self._database, claim.lease, context.progress))
            if claim.decision:
                return await thread.carry_out(claim.decision, context)
            thread.rule = _rule_for(claim, context.resources.rules)
            if ticket.spam or (thread.rule and thread.rule.action != "assign"):
                return await thread.carry_out(new_decision("rule", claim.revision, "close"), context)
            return await thread.answer(context)

    async def _give_up(self, claim: Claim) -> Thread:
        # If even the hold fails, the head itself is at fault, and the thread starts afresh from the transcript.
        use_head = claim.ticket.checkpoint_id and claim.attempts <= ATTEMPTS + 2
        thread = Thread(claim, await self._load_head(claim) if use_head else None)
        cause = claim.last_error or "its worker stopped"
        await thread.hold(claim.hold or _hold(claim, Why.KEEPS_FAILING(attempts=ATTEMPTS, cause=cause)))
        return thread

    def _load_heads(self, claims: list[Claim]) -> list[CheckpointTuple | None]:
        with self._database.transaction() as session:
            saver = checkpoints.reader(session)
            return [
                saver.get_tuple(checkpoints.thread_config(one.ticket_id, one.ticket.checkpoint_id)) for one in claims
            ]

    def _read_missed(self, thread: Thread) -> list[tuple[int, Author, str]]:
        claim = thread.claim
        with self._database.reading() as session:
            return read_between(session, claim.ticket_id, thread.summary["facts_through"], int(claim.window[0].id))

    def _commit_all(self, threads: list[Thread]) -> list[bool]:
        with self._database.transaction() as session:
            return commit_runs(session, threads, self._settings)

    def _release(self, claim: Claim, error: str) -> None:
        delay = RETRY_DELAYS[claim.attempts - 1] if claim.attempts < ATTEMPTS else claim.attempts - ATTEMPTS
        with self._database.transaction() as session:
            release(session, claim.lease, error=error, delay=delay)


def _why_model_failed(calls: list[ModelCall]) -> str | None:
    """Also where the backup model stood in: the first would otherwise be dead unnoticed."""
    failed = {call["model"]: call["error"] for call in calls}
    return next((f"{model} {error}" for model, error in failed.items() if error), None)


def _hold(claim: Claim, reason: Reason) -> Hold:
    """Keeps what the reviewer wrote, if the run was carrying that."""
    return Hold(reason=reason, draft=claim.decision["draft"] if claim.decision else None, failure=True)


def _rule_for(claim: Claim, rules: list[Rule]) -> Rule | None:
    """Rules are for tickets that nobody has answered or handled, so a new rule never closes an older conversation."""
    ticket = claim.ticket
    if ticket.seen_by_staff or ticket.needs_person or any(message.author != "customer" for message in claim.window):
        return None
    return first_match(rules, ticket.customer.get("email", ""), ticket.subject)


EVERY_SECONDS = 0.1


@asynccontextmanager
async def published(database: Database, lease: UUID, progress: Progress) -> AsyncIterator[None]:
    """Copies `progress` to the run's row whenever it has changed."""

    def write(shown: Progress) -> None:
        with suppress(SQLAlchemyError), database.transaction() as session:
            session.execute(update(Run).where(Run.lease == lease).values(progress=shown))

    async def follow() -> None:
        shown = None
        while True:
            if progress != shown:
                shown = Progress(steps=list(progress["steps"]), text=progress["text"])
                await asyncio.to_thread(write, shown)
            await asyncio.sleep(EVERY_SECONDS)

    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        following.cancel()
