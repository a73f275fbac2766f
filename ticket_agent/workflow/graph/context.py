"""What the nodes read besides the state: the requester, the resources that runs share, and one run's context."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import setup_of
from ticket_agent.assistant.checks.extensions import missing_checks
from ticket_agent.assistant.drafting.citations import without_citations
from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.prompt import PROMPT_VERSION
from ticket_agent.assistant.memory.other_tickets import MemoryQuery, PastMessage, search_memory
from ticket_agent.assistant.policy import Policies, load_policies
from ticket_agent.assistant.rules import list_rules
from ticket_agent.assistant.tools.declarations import Tools, load_tools
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.question import Question, RawQuestion, read_questions
from ticket_agent.knowledge.search.hits import Retrieval
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.search.retrieval import Query, search
from ticket_agent.knowledge.search.snapshot import Snapshot, load_snapshot
from ticket_agent.knowledge.triage.classifier import Classifier, Prediction
from ticket_agent.knowledge.triage.training import load_classifier
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Progress
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Lookup, ModelCall
from ticket_agent.tickets.actions.history import PastAction, past_actions

MOST_STAFF_LOOKUPS = 3


@dataclass(frozen=True)
class Requester:
    """It is not in the graph's state, so no ticket text, model output or fork edit can name another customer."""

    ticket_id: UUID
    key: str
    customer: Mapping[str, str]
    # Anyone could be writing in an unverified requester's name, so they get no memory and no look-ups.
    verified: bool
    # False only for a customer's very first message, so that it can skip the queries for their background.
    has_past: bool = True
    # A replay sees only what happened before `until`, and reuses the look-ups `recorded` by the original run.
    until: datetime | None = None
    recorded: Sequence[Lookup] = ()
    may_look_up: bool = True


@dataclass(frozen=True)
class Background:
    """What is known about the requester from outside the thread."""

    past_messages: list[PastMessage] = field(default_factory=list)
    past_actions: list[PastAction] = field(default_factory=list)
    # What staff have looked up since the customer last wrote.
    lookups: list[Lookup] = field(default_factory=list)


@dataclass
class Resources:
    """The policies, articles, models and tools as of one `generation`, which each change to them raises."""

    generation: int
    settings: Settings
    policies: Policies
    guidance: str
    missing_checks: dict[str, str]
    rules: list[Rule]
    classifier: Classifier
    snapshot: Snapshot
    encoder: Encoder
    index: ChromaIndex | None
    drafter: Drafter
    tools: Tools
    read_background: Batcher[tuple[Requester, Question, str], Background]

    def __post_init__(self) -> None:
        # Autonomy is earned for one set-up, so a backtest that replaces the model or the guidance runs without it.
        self.setup = setup_of(self.settings, self.encoder.name, self.guidance, PROMPT_VERSION, self.tools.fingerprint)
        # Bound methods would form a reference cycle, which keeps a replaced snapshot in memory until a full collection.
        self.understand = Batcher(partial(_understand, self.encoder, self.classifier))
        self.search: Batcher[Query, Retrieval] = Batcher(partial(search, self.snapshot, index=self.index))


def _understand(encoder: Encoder, classifier: Classifier, raw: list[RawQuestion]) -> list[tuple[Question, Prediction]]:
    questions = read_questions(encoder, raw)
    return list(zip(questions, classifier.classify(questions), strict=True))


class ResourceCache:
    """Holds a worker's resources, and reloads them when a run needs a newer generation."""

    def __init__(
        self, settings: Settings, database: Database, encoder: Encoder, index: ChromaIndex, drafter: Drafter
    ) -> None:
        self._database, self._encoder, self._index, self._drafter = database, encoder, index, drafter
        self._settings, self._tools = settings, load_tools(settings)
        self._loaded: Resources | None = None
        self._loading = asyncio.Lock()
        # The batches are small, because a requester's long history is slow to read for the first time.
        self._read_background = Batcher(partial(_read_backgrounds, database, encoder), limit=16)

    async def at_least(self, generation: int) -> Resources:
        async with self._loading:
            if self._loaded is None or self._loaded.generation < generation:
                self._loaded = await asyncio.to_thread(self._load, self._loaded)
            return self._loaded

    def _load(self, previous: Resources | None) -> Resources:
        # The generation is read first, so a change that lands during this load causes another load and is not missed.
        with self._database.reading() as session:
            current = installation(session)
            policies, rules = load_policies(session), list_rules(session)
        return Resources(
            generation=current.generation,
            settings=self._settings,
            policies=policies,
            guidance=current.guidance,
            missing_checks=missing_checks(current.required_checks),
            rules=rules,
            classifier=load_classifier(self._database, self._encoder, previous.classifier if previous else None),
            snapshot=load_snapshot(self._database, self._encoder, previous.snapshot if previous else None),
            encoder=self._encoder,
            index=self._index,
            drafter=self._drafter,
            tools=self._tools,
            read_background=self._read_background,
        )


@dataclass
class RunContext:
    resources: Resources
    revision: int
    requester: Requester
    # The encoded question goes from `classify` to `rag` here, because vectors do not belong in checkpoints.
    question: Question | None = None
    calls: list[ModelCall] = field(default_factory=list)
    # Set only when a person is waiting for the run and sees its steps.
    progress: Progress | None = None
    # True for a conversation in `ticket-agent chat`.
    is_test: bool = False

    def show_step(self, step: str) -> None:
        if self.progress:
            self.progress["steps"].append(step)

    def show_text(self, text: str) -> None:
        if self.progress:
            self.progress["text"] = without_citations(text)


def _read_backgrounds(
    database: Database, encoder: Encoder, asked: Sequence[tuple[Requester, Question, str]]
) -> list[Background]:
    requesters = [requester for requester, _, _ in asked]
    queries = [MemoryQuery(one.key, one.ticket_id, question, words, one.until) for one, question, words in asked]
    # Few requesters have actions or staff look-ups, so one query each finds out which of the batch do.
    with_actions = select(OutboxItem.customer_key).where(OutboxItem.customer_key.in_([one.key for one in requesters]))
    ticket_ids = [one.ticket_id for one in requesters]
    with_lookups = select(AuditEvent.ticket_id).where(
        AuditEvent.kind == "looked_up", AuditEvent.ticket_id.in_(ticket_ids)
    )
    with database.reading() as session:
        acted_for, looked_up = set(session.scalars(with_actions)), set(session.scalars(with_lookups))
        actions = [past_actions(session, one.key, one.until) if one.key in acted_for else [] for one in requesters]
        lookups = [_staff_lookups(session, one) if one.ticket_id in looked_up else [] for one in requesters]
    return list(map(Background, search_memory(database, encoder, queries), actions, lookups, strict=True))


def _staff_lookups(session: Session, requester: Requester) -> list[Lookup]:
    if requester.until:
        return []
    query = (
        select(AuditEvent.detail["lookup"])
        .join(Ticket)
        .where(AuditEvent.ticket_id == requester.ticket_id, AuditEvent.kind == "looked_up")
        .where(AuditEvent.detail["customer"].as_string() == requester.key)
        .where(AuditEvent.detail["asked"].as_integer() == Ticket.asked_revision)
        .order_by(AuditEvent.id.desc())
        .limit(MOST_STAFF_LOOKUPS)
    )
    return [one for one in session.scalars(query) if not one["error"]]
