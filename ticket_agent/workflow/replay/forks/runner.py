"""The worker's part of a fork: a dry run from the fork's checkpoint, whose result is stored on the fork."""

import asyncio
from dataclasses import replace

from langchain_core.messages import HumanMessage
from sqlalchemy import select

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
from ticket_agent.workflow.graph.context import Requester, ResourceCache, Resources
from ticket_agent.workflow.graph.nodes import staff_triage
from ticket_agent.workflow.graph.state import Steering, TicketState
from ticket_agent.workflow.replay.dry_run import Node, attempt, dry_run, past_requester
from ticket_agent.workflow.replay.forks.forks import Edits
from ticket_agent.workflow.replay.history import SavedCheckpoint, find_checkpoint, read_history
from ticket_agent.workflow.replay.recalls.corrections import settle_correction, steering_for


class ForkRunner:
    def __init__(self, database: Database, settings: Settings, resources: ResourceCache) -> None:
        self._database, self._settings, self._resources = database, settings, resources

    def claim(self, limit: int) -> list[Fork]:
        # A person is waiting for an ordinary fork, so it goes before the hundreds that a recall may have made.
        due = select(Fork).filter_by(status="running").order_by(Fork.recall_id.is_not(None), Fork.due_at)
        with self._database.transaction() as session:
            return leases.claim(session, Fork, due, limit, self._settings.lease_seconds)

    async def run(self, fork: Fork) -> str | None:
        """Returns why the fork failed, or None if it did not."""
        result = await attempt(self._dry_run, fork, self._settings.run_deadline, f"Fork {fork.id}")
        await asyncio.to_thread(self._commit, fork, result)
        return result if isinstance(result, str) else None

    async def _dry_run(self, fork: Fork) -> CheckpointBuffer:
        saved, requester, steering, generation = await asyncio.to_thread(self._read, fork)
        resources = await self._resources.at_least(generation)
        if fork.recall_id:
            # Without steering the article is withdrawn. Nothing is drafted then, as no other article would correct it.
            start: TicketState = {**saved.state, "steering": steering, "draft": None, "research": None}
            return await dry_run(fork.id, start, "rag" if steering else "human", resources, requester)
        if fork.articles == "then":
            snapshot = await asyncio.to_thread(snapshot_as_of, self._database, resources.snapshot, saved.created_at)
            resources = replace(resources, snapshot=snapshot, index=None)
            requester = replace(requester, until=saved.created_at)
        state, first = _with_edits(saved, Edits.model_validate(fork.edits), resources)
        return await dry_run(fork.id, state, first, resources, requester)

    def _read(self, fork: Fork) -> tuple[SavedCheckpoint, Requester, Steering | None, int]:
        with self._database.reading() as session:
            history = read_history(session, fork.ticket_id)
            saved, ticket = find_checkpoint(history, fork.checkpoint_id), find_ticket(session, fork.ticket_id)
            steering = steering_for(session, fork) if fork.recall_id else None
            return saved, past_requester(ticket, history, saved), steering, installation(session).generation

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
            earlier, triage = fork.draft, result.state.get("triage")
            if earlier:
                # A correction is being drafted again. The new checkpoints replace those on its thread.
                checkpoints.reader(session).delete_thread(str(fork.id))
            with checkpoints.writer(session) as saver:
                result.save(saver)
            fork.status, fork.category = "done", triage["category"] if triage else None
            fork.draft, fork.review_reason = result.state.get("draft"), result.state.get("review_reason")
            if fork.recall_id:
                settle_correction(session, ticket, fork, earlier)


def _with_edits(saved: SavedCheckpoint, edits: Edits, resources: Resources) -> tuple[TicketState, Node]:
    """The checkpoint's state with the edits made, and the first node that has to run."""
    state = saved.state.copy()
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
    if saved.next == ["classify"] or edits.text is not None:
        return state, "classify"
    # A checkpoint later than `human` also restarts before `human`, so the fork never inherits an approval.
    return state, "rag" if saved.next == ["rag"] or edits != Edits() else "human"
