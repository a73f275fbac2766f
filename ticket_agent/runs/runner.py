"""One run, from its claim to its commit. No database connection is held in between."""

import asyncio
import logging

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphRecursionError

from ticket_agent.batching import Batcher
from ticket_agent.desk.models import Rule
from ticket_agent.desk.rules import first_match
from ticket_agent.graph import checkpoints
from ticket_agent.graph.assistant import CurrentAssistant, RunContext
from ticket_agent.graph.session import STEP_LIMIT
from ticket_agent.logs import describe_error, log_failure
from ticket_agent.runs import progress
from ticket_agent.runs.claims import Claim, release
from ticket_agent.runs.commit import commit_runs
from ticket_agent.runs.orders import Hold, Progress, new_decision
from ticket_agent.runs.thread import Thread
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database

log = logging.getLogger(__name__)

# Seconds before each further attempt. A dead worker uses an attempt up too, so a ticket cannot kill workers for ever.
RETRY_DELAYS = (0.5, 1, 2, 4)
ATTEMPTS = len(RETRY_DELAYS) + 1


class Runner:
    def __init__(self, database: Database, settings: Settings, assistant: CurrentAssistant) -> None:
        self._database = database
        self._settings = settings
        self._assistant = assistant
        self._load_head = Batcher(self._load_heads)
        self._commit = Batcher(self._commit_all)

    async def run(self, claim: Claim) -> bool:
        """Returns whether a reply was put in the outbox."""
        try:
            thread = await (self._give_up(claim) if claim.attempts > ATTEMPTS else self._advance(claim))
            return await self._commit(thread) and bool(thread.state.get("reply"))
        except Exception as error:
            log_failure(log, f"Attempt {claim.attempts} at ticket {claim.ticket_id} failed", error)
            await asyncio.to_thread(self._release, claim, describe_error(error))
            return False

    async def _advance(self, claim: Claim) -> Thread:
        thread = Thread(claim, await self._load_head(claim) if claim.ticket.checkpoint_id else None)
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
            await thread.hold(_hold(claim, f"The assistant did not finish within {self._settings.run_deadline:g} s"))
        except GraphRecursionError:
            await thread.hold(_hold(claim, f"The assistant did not finish within {STEP_LIMIT} steps"))
        return thread

    async def _go_through_graph(self, thread: Thread) -> None:
        claim = thread.claim
        context = RunContext(
            await self._assistant.at_least(claim.ticket.generation), claim.revision, calls=thread.calls
        )
        if claim.decision and claim.decision["action"] == "redraft":
            context.progress = Progress(steps=[], text="")
            async with progress.published(self._database, claim.lease, context.progress):
                await thread.carry_out(claim.decision, context)
        elif claim.decision:
            await thread.carry_out(claim.decision, context)
        else:
            thread.rule = _rule_for(claim, context.assistant.rules)
            if claim.ticket.spam or (thread.rule and thread.rule.action != "assign"):
                await thread.carry_out(new_decision("rule", claim.revision, "close"), context)
            else:
                await thread.answer(context)

    async def _give_up(self, claim: Claim) -> Thread:
        # If even the hold fails, the head itself is at fault, and the thread starts afresh from the transcript.
        use_head = claim.ticket.checkpoint_id and claim.attempts <= ATTEMPTS + 2
        thread = Thread(claim, await self._load_head(claim) if use_head else None)
        cause = claim.last_error or "its worker stopped"
        await thread.hold(claim.hold or _hold(claim, f"Handling this ticket failed {ATTEMPTS} times: {cause}"))
        return thread

    def _load_heads(self, claims: list[Claim]) -> list[CheckpointTuple | None]:
        with self._database.transaction() as session:
            saver = checkpoints.reader(session)
            return [
                saver.get_tuple(checkpoints.thread_config(one.ticket_id, one.ticket.checkpoint_id)) for one in claims
            ]

    def _commit_all(self, threads: list[Thread]) -> list[bool]:
        with self._database.transaction() as session:
            return commit_runs(session, threads, self._settings.settle_seconds)

    def _release(self, claim: Claim, error: str) -> None:
        delay = RETRY_DELAYS[claim.attempts - 1] if claim.attempts < ATTEMPTS else claim.attempts - ATTEMPTS
        with self._database.transaction() as session:
            release(session, claim.lease, error=error, delay=delay)


def _hold(claim: Claim, reason: str) -> Hold:
    """Keeps what the reviewer wrote, if the run was carrying that."""
    return Hold(reason=reason, draft=claim.decision["draft"] if claim.decision else None, failure=True)


def _rule_for(claim: Claim, rules: list[Rule]) -> Rule | None:
    in_staff_hands = claim.ticket.needs_person or any(said.author == "staff" for said in claim.window)
    return None if in_staff_hands else first_match(rules, claim.ticket.sender or "", claim.ticket.subject)
