"""One run, from its claim to its commit: start at `Runner.run`. No database connection is held in between."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import NamedTuple

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphRecursionError
from sqlalchemy import update
from sqlalchemy.exc import SQLAlchemyError

from ticket_agent.base.logs import describe_error, log_event, log_failure
from ticket_agent.base.reasons import Why
from ticket_agent.base.settings import Settings
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.runs import Progress, Run
from ticket_agent.storage.models.tickets import Author
from ticket_agent.storage.service_health import MODEL, HealthLog
from ticket_agent.workflow.graph import checkpoints
from ticket_agent.workflow.graph.build import STEP_LIMIT
from ticket_agent.workflow.graph.context import Requester, ResourceCache, RunContext
from ticket_agent.workflow.runs.claims import WINDOW_MESSAGES, Claim, read_between, release
from ticket_agent.workflow.runs.commit import commit_runs
from ticket_agent.workflow.runs.thread import Thread

log = logging.getLogger(__name__)

# Seconds before each retry. A worker's death counts as an attempt too, so no ticket can keep killing workers.
RETRY_DELAYS = (0.5, 1, 2, 4)
ATTEMPTS = len(RETRY_DELAYS) + 1
PROGRESS_SECONDS = 0.1


class RunResult(NamedTuple):
    queued_a_reply: bool = False
    model_answered: bool = False
    error: str | None = None


class Runner:
    def __init__(self, database: Database, settings: Settings, resources: ResourceCache) -> None:
        self._database, self._settings, self._resources = database, settings, resources
        self._health = HealthLog(database)
        self._load_head = Batcher(self._load_heads)
        self._commit = Batcher(self._commit_all)

    async def run(self, claim: Claim) -> RunResult:
        """Loads the ticket's thread, moves it forward and commits it. After an error, the run is retried later."""
        try:
            thread = await self._load_thread(claim)
            if claim.hold:
                await thread.hold(claim.hold)
            elif claim.attempts > ATTEMPTS:
                await thread.fail(Why.KEEPS_FAILING(attempts=ATTEMPTS, cause=claim.last_error or "its worker stopped"))
            else:
                async with self._within_limits(thread), self._run_context(thread) as context:
                    if claim.decision:
                        await thread.carry_out(claim.decision, context)
                    else:
                        await thread.answer(context)
            # This calls `commit_runs`, in one batch with the other runs that end now.
            committed = await self._commit(thread)
            return await self._report(thread, committed)
        except Exception as error:
            log_failure(log, f"Attempt {claim.attempts} at a run failed", error, ticket=claim.ticket_id)
            await asyncio.to_thread(self._release, claim, describe_error(error))
            return RunResult(error=describe_error(error))

    async def _load_thread(self, claim: Claim) -> Thread:
        # The two attempts after ATTEMPTS only put the ticket in review. If both fail, the checkpoint is at fault, so
        # the thread restarts from the transcript.
        use_head = claim.ticket.checkpoint_id and claim.attempts <= ATTEMPTS + 2
        thread = Thread(claim, await self._load_head(claim) if use_head else None)
        has_gap = len(claim.window) == WINDOW_MESSAGES and thread.summary["facts_through"] < int(claim.window[0].id)
        if has_gap and claim.attempts <= ATTEMPTS:
            thread.missed = await asyncio.to_thread(self._read_missed, thread)
        return thread

    @asynccontextmanager
    async def _within_limits(self, thread: Thread) -> AsyncIterator[None]:
        """Sends the ticket to review if the graph runs out of time or of steps."""
        try:
            async with asyncio.timeout(self._settings.run_deadline) as deadline:
                yield
        except TimeoutError:
            if not deadline.expired():
                raise
            await thread.fail(Why.OUT_OF_TIME(seconds=self._settings.run_deadline))
        except GraphRecursionError:
            await thread.fail(Why.OUT_OF_STEPS(steps=STEP_LIMIT))

    @asynccontextmanager
    async def _run_context(self, thread: Thread) -> AsyncIterator[RunContext]:
        """Yields what the nodes need. For a test chat or a reviewer's redraft, it also publishes their progress."""
        claim, ticket, decision = thread.claim, thread.claim.ticket, thread.claim.decision
        resources = await self._resources.at_least(ticket.generation)
        has_past = ticket.has_other_tickets or claim.revision > 1
        requester = Requester(claim.ticket_id, ticket.customer_key, ticket.customer, ticket.verified, has_past)
        context = RunContext(resources, claim.revision, requester, calls=thread.calls, is_test=ticket.is_test)
        with ExitStack() as on_exit:
            if ticket.is_test or (decision and decision["action"] == "redraft" and not decision.get("as_before")):
                context.progress = thread.progress = Progress(steps=[], text="")
                on_exit.callback(asyncio.create_task(self._publish(claim, context.progress)).cancel)
            yield context

    async def _publish(self, claim: Claim, progress: Progress) -> None:
        """Keeps copying `progress` to the run's row. Checkpoints cannot show it, as they appear only at the commit."""
        shown = None
        while True:
            if progress != shown:
                shown = Progress(steps=list(progress["steps"]), text=progress["text"])
                await asyncio.to_thread(self._write_progress, claim, shown)
            await asyncio.sleep(PROGRESS_SECONDS)

    async def _report(self, thread: Thread, committed: bool) -> RunResult:
        """Logs how the run ended, and records any change in the chat model's health."""
        claim, reply = thread.claim, bool(thread.state.get("reply"))
        event = "run committed" if committed else "run overtaken"
        log_event(log, event, ticket=claim.ticket_id, revision=claim.revision, reply=reply)
        # Each model's last call counts. Otherwise a working backup model would hide that the main one is down.
        errors = {call["model"]: call["error"] for call in thread.calls}
        cause = next((f"{model} {error}" for model, error in errors.items() if error), None)
        if thread.calls and self._health.should_record(MODEL, cause):
            await asyncio.to_thread(self._health.record, MODEL, cause)
        return RunResult(committed and reply, bool(thread.calls) and cause is None)

    def _load_heads(self, claims: list[Claim]) -> list[CheckpointTuple | None]:
        heads = [checkpoints.thread_config(claim.ticket_id, claim.ticket.checkpoint_id) for claim in claims]
        with self._database.transaction() as session:
            return list(map(checkpoints.reader(session).get_tuple, heads))

    def _read_missed(self, thread: Thread) -> list[tuple[int, Author, str]]:
        claim = thread.claim
        with self._database.reading() as session:
            return read_between(session, claim.ticket_id, thread.summary["facts_through"], int(claim.window[0].id))

    def _write_progress(self, claim: Claim, progress: Progress) -> None:
        with suppress(SQLAlchemyError), self._database.transaction() as session:
            session.execute(update(Run).where(Run.lease == claim.lease).values(progress=progress))

    def _commit_all(self, threads: list[Thread]) -> list[bool]:
        with self._database.transaction() as session:
            return commit_runs(session, threads, self._settings)

    def _release(self, claim: Claim, error: str) -> None:
        delay = RETRY_DELAYS[claim.attempts - 1] if claim.attempts < ATTEMPTS else claim.attempts - ATTEMPTS
        with self._database.transaction() as session:
            release(session, claim.lease, error=error, delay=delay)
