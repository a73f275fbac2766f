"""A change that is being considered."""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.assistant.policy import LONGEST_GUIDANCE, Policies, describe_policy, load_policies
from ticket_agent.base.errors import InvalidInput
from ticket_agent.knowledge.articles import Article, article_of, current_articles
from ticket_agent.storage.models.articles import ArticleStatus
from ticket_agent.storage.models.triage import Category, Policy
from ticket_agent.tickets.incoming import CleanText, RequiredText


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PolicyChange(Strict):
    policy: Policy = "auto"
    threshold: float = Field(0.9, ge=0, le=1)


class ArticleChange(Strict):
    """What is left out stays as it is. A new article needs a title and a text."""

    id: RequiredText
    title: RequiredText | None = None
    text: RequiredText | None = None
    status: ArticleStatus | None = Field(None, description="A draft is tried as if it were published.")


class Candidate(Strict):
    """It is compared with today's set-up. With nothing changed, a backtest lists what that does with past tickets."""

    policies: dict[CleanText, PolicyChange] = {}
    articles: list[ArticleChange] = Field([], max_length=100)
    guidance: Annotated[CleanText, Field(max_length=LONGEST_GUIDANCE)] | None = None
    model: Annotated[RequiredText, Field(max_length=200)] | None = Field(None, description="On the configured server.")

    def proposed_articles(self, session: Session) -> list[Article]:
        """Only those that differ from today's."""
        stored = current_articles(session, [change.id for change in self.articles])
        articles = []
        for change in self.articles:
            if change.id not in stored and not (change.title and change.text):
                raise InvalidInput(f"There is no article {change.id[:200]!r}. A new one needs a title and a text.")
            now = article_of(stored[change.id]) if change.id in stored else Article(change.id, "New", "New")
            kept: ArticleStatus = "internal" if now.status == "internal" else "published"
            status: ArticleStatus = "published" if change.status == "draft" else change.status or kept
            proposed = replace(now, title=change.title or now.title, text=change.text or now.text, status=status)
            if change.id not in stored or proposed != now:
                articles.append(proposed)
        return articles

    def proposed_policies(self, session: Session) -> Policies:
        """Without the stop switch and incident notices, which are about today and not about past tickets."""
        categories = dict(load_policies(session).categories)
        for name, change in self.policies.items():
            if name not in categories:
                raise InvalidInput(f"There is no category called {name[:100]!r}.")
            now = categories[name]
            categories[name] = Category(name=name, description=now.description, priority=now.priority, **dict(change))
        return Policies(categories, stopped=False, incidents=[], autonomy=load_autonomy(session))

    def summary(self) -> list[str]:
        lines = [
            f"{name}: {describe_policy(change.policy, change.threshold)}" for name, change in self.policies.items()
        ]
        verbs = {"withdrawn": "Withdraw", "internal": "Make internal"}
        lines += [f"{verbs.get(change.status or '', 'Change')} the article {change.id}" for change in self.articles]
        lines += ["New guidance"] if self.guidance is not None else []
        lines += [f"The model {self.model}"] if self.model else []
        return lines or ["Today's set-up, unchanged"]
