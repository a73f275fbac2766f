"""What staff do with articles in the console: try a question, save an edit, and import an upload."""

import threading
from collections.abc import Callable
from pathlib import Path

from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.articles import Article, article_of, current_articles
from ticket_agent.knowledge.importing.importer import ImportSummary, import_articles
from ticket_agent.knowledge.saving import log_changes, save_articles
from ticket_agent.knowledge.search.hits import Retrieval
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.search.retrieval import Query, search
from ticket_agent.knowledge.search.snapshot import Snapshot, load_snapshot
from ticket_agent.knowledge.triage.classifier import Classifier, Prediction
from ticket_agent.knowledge.triage.training import load_classifier
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database


class Library:
    """Holds the encoder, which is slow to load, so the web process makes one `Library` when it is first needed."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self.encoder, self.index = load_encoder(settings), ChromaIndex(settings)
        self._snapshot: Snapshot | None = None
        self._classifier: Classifier | None = None
        self._loading = threading.Lock()

    def preview(self, text: str) -> tuple[Prediction, Retrieval]:
        """The category and the articles that a ticket with this text would get."""
        with self._loading:
            snapshot = self._snapshot = load_snapshot(self._database, self.encoder, self._snapshot)
            classifier = self._classifier = load_classifier(self._database, self.encoder, self._classifier)
        questions = read_questions(self.encoder, [RawQuestion(text)])
        (prediction,) = classifier.classify(questions)
        return prediction, search(snapshot, [Query(questions[0], prediction.category)], self.index)[0]

    def save(self, actor: Actor, article_id: str, edit: Callable[[Article | None], Article]) -> bool:
        """Saves `edit(current article)`, or `edit(None)` for a new article. Returns whether anything changed."""
        actor.require("admin")
        with self._database.exclusively(f"editing {article_id}"):
            with self._database.reading() as session:
                current = current_articles(session, [article_id]).get(article_id)
            edited = edit(article_of(current) if current else None)
            # An import or a withdrawal does not wait for this lock, and may commit while the text is embedded.
            expected = {edited.id: current.version if current else 0}
            changes = save_articles(self._database, self.encoder, self.index, [edited], expected=expected)
        log_changes(self._database, actor.name, changes)
        return bool(changes)

    def import_from(self, actor: Actor, path: Path) -> ImportSummary:
        actor.require("admin")
        summary = import_articles(self._database, self._settings, self.encoder, path)
        log_changes(self._database, actor.name, summary.changes)
        return summary
