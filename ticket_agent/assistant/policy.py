"""When a reply may leave without a person. Asked when it is drafted, and again when it is about to be sent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import Route
from ticket_agent.assistant.autonomy.settings import FULL_REVIEW, Autonomy
from ticket_agent.assistant.incidents import open_incidents
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.team import Incident
from ticket_agent.storage.models.triage import Category, Policy


@dataclass(frozen=True)
class Policies:
    categories: dict[str, Category]
    stopped: bool
    incidents: list[Incident]
    trust: Autonomy
    shadow: bool = False
    held: bool = False

    def notice(self, name: str | None) -> str:
        now = datetime.now(UTC)
        return "\n\n".join(one.text for one in self.incidents if name in one.categories and one.expires_at > now)

    def describe(self, name: str | None) -> str:
        category = self.categories.get(name or "")
        if category and category.policy == "review" and self.trust.is_sending and name in self.trust.categories:
            return "earned autonomy"
        return describe_policy(category.policy, category.threshold) if category else describe_policy("review", 1)

    def why_person(self, name: str | None) -> Reason | None:
        category = self.categories.get(name or "")
        return Why.ALWAYS_A_PERSON(category=name) if category and category.policy == "person" else None

    def route(self, name: str | None, setup: str, score: float, draw: float) -> Route:
        """The way of a draft under earned autonomy."""
        category = self.categories.get(name or "")
        if self.stopped:
            return FULL_REVIEW
        return self.trust.route(setup, name if category and category.policy == "review" else None, score, draw)

    def why_review(self, name: str | None, confidence: float, route: Route) -> Reason | None:
        category = self.categories.get(name or "")
        if category is None:
            return Why.NO_CATEGORY()
        if category.policy != "auto" and route.way != "send":
            # An audit has the same reason as a draft that scored too low, or reviewers would read it differently.
            why = Why.ALWAYS_REVIEWED if route.threshold is None else Why.CHOSEN_FOR_REVIEW
            return self.why_person(name) or why(category=name)
        if self.stopped:
            return Why.SENDING_STOPPED()
        if self.notice(name):
            return Why.INCIDENT(category=name)
        if category.policy == "auto" and not confidence >= category.threshold:
            return Why.LOW_CONFIDENCE(confidence=confidence, category=name, threshold=category.threshold)
        return None


def describe_policy(policy: Policy, threshold: float) -> str:
    return {"review": "review each reply", "auto": f"auto-send from {threshold:.0%}", "person": "always a person"}[
        policy
    ]


def load_policies(session: Session, only: Collection[str | None] | None = None) -> Policies:
    query = select(Category).order_by(Category.name)
    categories = session.scalars(query if only is None else query.where(Category.name.in_(only)))
    by_name = {category.name: category for category in categories}
    row = installation(session)
    return Policies(
        by_name,
        row.auto_send_stopped,
        open_incidents(session),
        Autonomy.model_validate(row.trust),
        row.shadow,
        row.held,
    )
