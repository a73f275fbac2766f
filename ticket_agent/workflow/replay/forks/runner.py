"""A worker's part of a fork."""

import asyncio
import logging
from dataclasses import replace

from langchain_core.messages import HumanMessage
from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.knowledge.search.snapshot import snapshot_as_of
from ticket_agent.storage import leases
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.replay import Fork
from ticket_agent.tickets import transitions
from ticket_agent.tickets.queries import find_ticket
from ticket_agent.workflow.graph import checkpoints
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer
from ticket_agent.workflow.graph.context import ResourceCache, Resources
from ticket_agent.workflow.graph.nodes import staff_triage
from ticket_agent.workflow.graph.requester import Requester
from ticket_agent.workflow.graph.state import Steering, TicketState
from ticket_agent.workflow.replay.dry_run import Node, dry_run, requester_for_replay
from ticket_agent.workflow.replay.forks.forks import Edits
from ticket_agent.workflow.replay.history import SavedCheckpoint, find_checkpoint, read_history
from ticket_agent.workflow.replay.recalls.corrections import settle_correction, steering_for

log = logging.getLogger(__name__)

# Only a dead worker leads to a second attempt.
ATTEMPTS = 3


class ForkRunner:
    def __init__(self, database: Database, settings: Settings, resources: ResourceCache) -> None:
        self._database, self._settings, self._resources = database, settings, resources

    def claim(self, limit: int) -> list[Fork]:
        # Someone is looking at a single fork, so it goes before a recall's hundreds.
        due = select(Fork).filter_by(status="running").order_by(Fork.recall_id.is_not(None), Fork.due_at)
        with self._database.transaction() as session:
            return leases.claim(session, Fork, due, limit, self._settings.lease_seconds)

    async def run(self, fork: Fork) -> str | None:
        """Returns why it failed, if it did."""
        result: CheckpointBuffer | str = "its worker stopped"
        if fork.attempts <= ATTEMPTS:
            try:
                async with asyncio.timeout(self._settings.run_deadline):
                    result = await self._dry_run(fork)
            except Exception as error:
                log_failure(log, f"Fork {fork.id} failed", error)
                result = describe_error(error)
        await asyncio.to_thread(self._commit, fork, result)
        return result if isinstance(result, str) else None

    async def _dry_run(self, fork: Fork) -> CheckpointBuffer:
        checkpoint, requester, steering, generation = await asyncio.to_thread(self._read, fork)
        resources = await self._resources.at_least(generation)
        if fork.recall_id:
            # With the article withdrawn nothing is drafted, since whatever else a search finds is no correction.
            start: TicketState = {**checkpoint.state, "steering": steering, "draft": None, "research": None}
            return await dry_run(fork.id, start, "rag" if steering else "human", resources, requester)
        if fork.articles == "then":
            snapshot = await asyncio.to_thread(
                snapshot_as_of, self._database, resources.snapshot, checkpoint.created_at
            )
            resources = replace(resources, snapshot=snapshot, index=None)
            requester = replace(requester, until=checkpoint.created_at)
        state, first = edited(checkpoint, Edits.model_validate(fork.edits), resources)
        return await dry_run(fork.id, state, first, resources, requester)

    def _read(self, fork: Fork) -> tuple[SavedCheckpoint, Requester, Steering | None, int]:
        with self._database.reading() as session:
            history = read_history(session, fork.ticket_id)
            checkpoint, ticket = find_checkpoint(history, fork.checkpoint_id), find_ticket(session, fork.ticket_id)
            steering = steering_for(session, fork) if fork.recall_id else None
            return (
                checkpoint,
                requester_for_replay(ticket, history, checkpoint),
                steering,
                installation(session).generation,
            )

    def _commit(self, claimed: Fork, result: CheckpointBuffer | str) -> None:
        with self._database.transaction() as session:
            ticket = transitions.lock_ticket(session, claimed.ticket_id)
            fork = session.scalar(select(Fork).filter_by(id=claimed.id, lease=claimed.lease).with_for_update())
            if fork is None:
                return
            fork.lease = None
            if isinstance(result, str):
                fork.status, fork.last_error = "failed", result
                return
            earlier = fork.draft
            _store(session, fork, result)
            if fork.recall_id:
                settle_correction(session, ticket, fork, earlier)


def _store(session: Session, fork: Fork, result: CheckpointBuffer) -> None:
    if fork.draft:
        # A correction is drafted again on the same thread, whose steps start from the beginning.
        checkpoints.reader(session).delete_thread(str(fork.id))
    with checkpoints.writer(session) as saver:
        result.save(saver)
    triage = result.state.get("triage")
    fork.status, fork.category = "done", triage["category"] if triage else None
    fork.draft, fork.review_reason = result.state.get("draft"), result.state.get("review_reason")


def edited(checkpoint: SavedCheckpoint, edits: Edits, resources: Resources) -> tuple[TicketState, Node]:
    """The state with the edits made, and the first node that they, or the checkpoint, call for."""
    state = checkpoint.state.copy()
    steering = state["steering"] = Steering(**state.get("steering") or {})
    if edits.text is not None:
        kept = [message for message in state["messages"] if message.id not in state["turn"]["unanswered"]]
        state["messages"] = [*kept, HumanMessage(edits.text, id="edited")]
        # The subject belonged to the text that is replaced.
        state["turn"] = {**state["turn"], "subject": "", "unanswered": ["edited"]}
    if edits.category is not None:
        state["triage"] = steering["triage"] = staff_triage(state, edits.category, resources.policies)
    if edits.sources is not None:
        steering["articles"] = edits.sources
    if edits.instruction is not None:
        steering["instruction"] = edits.instruction
    if checkpoint.next == ["classify"] or edits.text is not None:
        return state, "classify"
    # A checkpoint before `reply`, or after it, counts as one before `human`: its approval stays behind.
    return state, "rag" if checkpoint.next == ["rag"] or edits != Edits() else "human"
