"""When a reply may leave without a person. Asked when it is drafted, and again when it is about to be sent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import FULL_REVIEW, Autonomy, Route
from ticket_agent.assistant.incidents import open_incidents
from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.knowledge.triage.categories import MAX_NAME_LENGTH, ensure_categories, spelling_key
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.rules import Incident
from ticket_agent.storage.models.triage import Category, Policy, Priority


@dataclass(frozen=True)
class Policies:
    categories: dict[str, Category]
    stopped: bool
    incidents: list[Incident]
    autonomy: Autonomy
    shadow: bool = False
    held: bool = False

    def notice(self, name: str | None) -> str:
        now = datetime.now(UTC)
        return "\n\n".join(one.text for one in self.incidents if name in one.categories and one.expires_at > now)

    def describe(self, name: str | None) -> str:
        category = self.categories.get(name or "")
        if category and category.policy == "review" and self.autonomy.is_sending and name in self.autonomy.categories:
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
        return self.autonomy.route(setup, name if category and category.policy == "review" else None, score, draw)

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
        Autonomy.model_validate(row.autonomy),
        row.shadow,
        row.held,
    )


Handling = Literal["review", "person", "auto", "earned"]
Pause = Literal["stop_switch", "incident", "shadow_mode", "restore"]


@dataclass(frozen=True)
class InForce:
    handling: Handling
    # What holds back the replies that would otherwise leave without review.
    paused_by: Pause | None = None

    @property
    def is_sending(self) -> bool:
        return self.handling in ("auto", "earned") and self.paused_by is None


def in_force(policies: Policies, name: str) -> InForce:
    policy, autonomy = policies.categories[name].policy, policies.autonomy
    suspended = autonomy.certificate is not None and name in autonomy.certificate.suspended_categories
    has_earned = policy == "review" and autonomy.is_sending and name in autonomy.categories and not suspended
    if policy != "auto" and not has_earned:
        return InForce(policy)
    pauses: dict[Pause, bool] = {
        "stop_switch": policies.stopped,
        "incident": bool(policies.notice(name)),
        "shadow_mode": policies.shadow,
        "restore": policies.held,
    }
    return InForce("earned" if has_earned else "auto", next((pause for pause, on in pauses.items() if on), None))


LONGEST_GUIDANCE = 2000


def lock_installation(session: Session) -> Installation:
    """Returns the installation's row as it is now, and keeps others from changing it until the commit."""
    return session.get_one(Installation, 1, with_for_update=True, populate_existing=True)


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
    name = " ".join(checked_text(name, "The name", MAX_NAME_LENGTH).split())
    category = ensure_categories(session, [name])[spelling_key(name)]
    category.description = checked_text(description, "The description", 1000) if description.strip() else ""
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
    row = lock_installation(session)
    if row.auto_send_stopped == stopped:
        return
    row.auto_send_stopped = stopped
    audit.record(session, "auto_send_stopped" if stopped else "auto_send_resumed", actor=actor.name)
    announce_change(session)


def set_guidance(session: Session, actor: Actor, guidance: str) -> None:
    actor.require("admin")
    guidance = checked_text(guidance, "The guidance", LONGEST_GUIDANCE) if guidance.strip() else ""
    installation(session).guidance = guidance
    audit.record(session, "guidance_set", actor=actor.name, text=guidance)
    announce_change(session)
