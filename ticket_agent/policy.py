"""When a reply may leave without a person. Asked when it is drafted, and again when it is about to be sent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.autonomy.certificate import Route
from ticket_agent.autonomy.trust import FULL_REVIEW, Trust
from ticket_agent.desk.incidents import open_incidents
from ticket_agent.desk.models import Incident
from ticket_agent.errors import InvalidInput, NotFound
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.text.clean import typed
from ticket_agent.triage.categories import MAX_NAME_LENGTH, ensure_categories, spelling_key
from ticket_agent.triage.models import Category, Policy, Priority

LONGEST_GUIDANCE = 2000


@dataclass(frozen=True)
class Policies:
    categories: dict[str, Category]
    stopped: bool
    incidents: list[Incident]
    trust: Trust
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

    def why_person(self, name: str | None) -> str | None:
        category = self.categories.get(name or "")
        return f"A person always answers {name} tickets" if category and category.policy == "person" else None

    def route(self, name: str | None, setup: str, score: float, draw: float) -> Route:
        """The way of a draft under earned autonomy."""
        category = self.categories.get(name or "")
        if self.stopped:
            return FULL_REVIEW
        return self.trust.route(setup, name if category and category.policy == "review" else None, score, draw)

    def why_review(self, name: str | None, confidence: float, route: Route) -> str | None:
        category = self.categories.get(name or "")
        if category is None:
            return "Tickets without a category are reviewed"
        if category.policy != "auto" and route.way != "send":
            # An audit has the same reason as a draft that scored too low, or reviewers would read it differently.
            earning = route.threshold is not None
            return self.why_person(name) or (
                f"Chosen for review among the {name} replies" if earning else f"Every {name} reply is reviewed"
            )
        if self.stopped:
            return "Automatic sending is stopped"
        if self.notice(name):
            return f"An incident notice suspends automatic {name} replies"
        if category.policy == "auto" and not confidence >= category.threshold:
            return f"Confidence is {confidence:.0%}, and {name} replies need {category.threshold:.0%}"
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
        by_name, row.auto_send_stopped, open_incidents(session), Trust.model_validate(row.trust), row.shadow, row.held
    )


def set_policy(session: Session, actor: Actor, name: str, policy: Policy, threshold: float | None = None) -> Category:
    actor.require("admin")
    category = session.get(Category, name, with_for_update=True)
    if category is None:
        raise NotFound(f"There is no category called {name!r}.")
    if threshold is not None:
        if not 0 <= threshold <= 1:
            raise InvalidInput("The threshold is a confidence from 0 to 1.")
        category.threshold = threshold
    category.policy = policy
    audit.record(session, "policy_set", actor=actor.name, category=name, policy=policy, threshold=category.threshold)
    announce_change(session)
    return category


def describe_category(session: Session, actor: Actor, name: str, description: str, priority: Priority) -> Category:
    """Creates the category if it is new."""
    actor.require("admin")
    name = " ".join(typed(name, "The name", MAX_NAME_LENGTH).split())
    category = ensure_categories(session, [name])[spelling_key(name)]
    category.description = typed(description, "The description", 1000) if description.strip() else ""
    category.priority = priority
    audit.record(session, "category_set", actor=actor.name, category=category.name, priority=priority)
    announce_change(session)
    return category


def remove_category(session: Session, actor: Actor, name: str) -> None:
    """Its examples go with it. Tickets keep the name, and count as having no category."""
    actor.require("admin")
    if category := session.get(Category, name):
        session.delete(category)
        audit.record(session, "category_removed", actor=actor.name, category=name)
        announce_change(session)


def set_auto_send_stopped(session: Session, actor: Actor, stopped: bool) -> None:
    actor.require("admin")
    installation(session).auto_send_stopped = stopped
    audit.record(session, "auto_send_stopped" if stopped else "auto_send_resumed", actor=actor.name)
    announce_change(session)


def set_guidance(session: Session, actor: Actor, guidance: str) -> None:
    actor.require("admin")
    guidance = typed(guidance, "The guidance", LONGEST_GUIDANCE) if guidance.strip() else ""
    installation(session).guidance = guidance
    audit.record(session, "guidance_set", actor=actor.name, text=guidance)
    announce_change(session)
