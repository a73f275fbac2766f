"""Everything that the nodes consult, as of one moment."""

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
from ticket_agent.storage.types.calls import ModelCall
from ticket_agent.workflow.graph.requester import Background, Requester, read_backgrounds


@dataclass
class Resources:
    generation: int
    policies: Policies
    guidance: str
    # Names the model, encoder, prompt and guidance, for which evidence is gathered.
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
        # Not methods: a cycle would keep each replaced snapshot and classifier until a rare full collection.
        self.understand = Batcher(partial(_understand, self.encoder, self.classifier))
        self.search: Batcher[Query, Retrieval] = Batcher(partial(search, self.snapshot, index=self.index))


def _understand(
    encoder: Encoder, classifier: Classifier, asked: list[RawQuestion]
) -> list[tuple[Question, Prediction]]:
    questions = read_questions(encoder, asked)
    return list(zip(questions, classifier.classify(questions), strict=True))


class ResourceCache:
    """Reloads what has changed, when a run needs something newer than what is in memory."""

    def __init__(
        self, settings: Settings, database: Database, encoder: Encoder, index: ChromaIndex, drafter: Drafter
    ) -> None:
        self._database, self._encoder, self._index, self._drafter = database, encoder, index, drafter
        self._settings, self._tools = settings, load_tools(settings)
        self._loaded: Resources | None = None
        self._loading = asyncio.Lock()
        # Small batches, since a long history takes a while to read for the first time.
        self._read_background = Batcher(partial(read_backgrounds, database, encoder), limit=16)

    async def at_least(self, generation: int) -> Resources:
        async with self._loading:
            if self._loaded is None or self._loaded.generation < generation:
                self._loaded = await asyncio.to_thread(self._load, self._loaded)
            return self._loaded

    def _load(self, previous: Resources | None) -> Resources:
        # The generation is read first: a change that lands during the load causes another, and is never missed.
        with self._database.reading() as session:
            current = installation(session)
            policies, rules = load_policies(session), list_rules(session)
        return Resources(
            generation=current.generation,
            policies=policies,
            guidance=current.guidance,
            setup=setup_of(
                self._settings, self._encoder.name, current.guidance, PROMPT_VERSION, self._tools.fingerprint
            ),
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
    # Passed from `classify` to `rag` here, because vectors do not belong in checkpoints.
    question: Question | None = None
    calls: list[ModelCall] = field(default_factory=list)
    # Set when someone is watching the run.
    progress: Progress | None = None
    # A conversation in `ticket-agent chat`.
    is_test: bool = False

    def begin(self, step: str) -> None:
        if self.progress:
            self.progress["steps"].append(step)

    def show_text(self, text: str) -> None:
        if self.progress:
            self.progress["text"] = without_citations(text)
