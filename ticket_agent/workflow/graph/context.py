"""What the nodes read besides the state: the resources that runs share, and the context of a single run."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from ticket_agent.assistant.autonomy.certificate import setup_of
from ticket_agent.assistant.drafting.citations import without_citations
from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.prompt import PROMPT_VERSION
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
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Progress
from ticket_agent.storage.types import ModelCall
from ticket_agent.workflow.graph.requester import Background, Requester, read_backgrounds


@dataclass
class Resources:
    """The policies, articles, models and tools as of one `generation`, which each change to them raises."""

    generation: int
    policies: Policies
    guidance: str
    # Identifies the model, encoder, prompt, guidance and tools. Autonomy is earned for one such set-up.
    setup: str
    rules: list[Rule]
    classifier: Classifier
    snapshot: Snapshot
    encoder: Encoder
    index: ChromaIndex | None
    drafter: Drafter
    tools: Tools
    read_background: Batcher[tuple[Requester, Question, str], Background]

    def __post_init__(self) -> None:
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
        self._read_background = Batcher(partial(read_backgrounds, database, encoder), limit=16)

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
        setup = setup_of(self._settings, self._encoder.name, current.guidance, PROMPT_VERSION, self._tools.fingerprint)
        return Resources(
            generation=current.generation,
            policies=policies,
            guidance=current.guidance,
            setup=setup,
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
