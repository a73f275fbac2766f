"""The policy that decides whether a reply may be sent without review, and the admin's changes to that policy.

The policy is consulted twice: when a reply is drafted, and again when the reply is about to be sent.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import FULL_REVIEW, Autonomy, Route
from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.knowledge.triage.categories import MAX_NAME_LENGTH, ensure_categories, spelling_key
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.rules import Incident
from ticket_agent.storage.models.triage import Category, Policy, Priority

LONGEST_GUIDANCE = 2000
LONGEST_INCIDENT_HOURS = 30 * 24

Handling = Literal["review", "person", "auto", "earned"]
Pause = Literal["stop_switch", "incident", "shadow_mode", "restore"]


@dataclass(frozen=True)
class Policies:
    """A snapshot of every setting that can allow or prevent an automatic reply. `name` is always a category's."""

    categories: dict[str, Category]
    # The stop switch, which turns all automatic sending off.
    stopped: bool
    incidents: list[Incident]
    autonomy: Autonomy
    shadow: bool = False
    # The restore hold, which stops all sending until an admin releases it.
    held: bool = False

    def policy_of(self, name: str | None) -> Policy | None:
        return self.categories[name].policy if name in self.categories else None

    def uses_autonomy(self, name: str | None) -> bool:
        """Whether earned autonomy is sending, includes the category, and has not suspended it."""
        certificate = self.autonomy.certificate
        if certificate and name in certificate.suspended_categories:
            return False
        return self.policy_of(name) == "review" and self.autonomy.is_sending and name in self.autonomy.categories

    def notice(self, name: str | None) -> str:
        now = datetime.now(UTC)
        return "\n\n".join(each.text for each in self.incidents if name in each.categories and each.expires_at > now)

    def describe(self, name: str | None) -> str:
        if self.uses_autonomy(name):
            return "earned autonomy"
        category = self.categories.get(name or "")
        return describe_policy(category.policy, category.threshold) if category else describe_policy("review", 1)

    def why_person(self, name: str | None) -> Reason | None:
        return Why.ALWAYS_A_PERSON(category=name) if self.policy_of(name) == "person" else None

    def route(self, name: str | None, setup: str, score: float, draw: float) -> Route:
        """Decides whether earned autonomy would send a draft, audit it, or leave it to review."""
        if self.stopped:
            return FULL_REVIEW
        return self.autonomy.route(setup, name if self.policy_of(name) == "review" else None, score, draw)

    def why_review(self, name: str | None, confidence: float, route: Route) -> Reason | None:
        category = self.categories.get(name or "")
        if category is None:
            return Why.NO_CATEGORY()
        if category.policy != "auto" and route.way != "send":
            # An audit shows the same reason as a low score, so that reviewers treat both kinds of draft alike.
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
    wording = {"review": "review each reply", "auto": f"auto-send from {threshold:.0%}", "person": "always a person"}
    return wording[policy]


def load_policies(session: Session, only: Collection[str | None] | None = None) -> Policies:
    query = select(Category).order_by(Category.name)
    categories = session.scalars(query if only is None else query.where(Category.name.in_(only)))
    by_name = {category.name: category for category in categories}
    row = installation(session)
    autonomy = Autonomy.model_validate(row.autonomy)
    return Policies(by_name, row.auto_send_stopped, open_incidents(session), autonomy, row.shadow, row.held)


@dataclass(frozen=True)
class InForce:
    """How a category's replies are handled right now, which may differ from what its policy says."""

    handling: Handling
    paused_by: Pause | None = None

    @property
    def is_sending(self) -> bool:
        return self.handling in ("auto", "earned") and self.paused_by is None


def in_force(policies: Policies, name: str) -> InForce:
    policy, has_earned = policies.categories[name].policy, policies.uses_autonomy(name)
    if policy != "auto" and not has_earned:
        return InForce(policy)
    pauses: dict[Pause, bool] = {
        "stop_switch": policies.stopped,
        "incident": bool(policies.notice(name)),
        "shadow_mode": policies.shadow,
        "restore": policies.held,
    }
    return InForce("earned" if has_earned else "auto", next((pause for pause, on in pauses.items() if on), None))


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
    """Sets a category's description and priority, creating the category if it is new."""
    actor.require("admin")
    name = " ".join(checked_text(name, "The name", MAX_NAME_LENGTH).split())
    category = ensure_categories(session, [name])[spelling_key(name)]
    category.description = checked_text(description, "The description", 1000) if description.strip() else ""
    category.priority = priority
    audit.record(session, "category_set", actor=actor.name, category=category.name, priority=priority)
    announce_change(session)
    return category


def remove_category(session: Session, actor: Actor, name: str) -> None:
    """Deletes a category and its examples. Its tickets keep the name, but count as having no category."""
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


def open_incidents(session: Session) -> list[Incident]:
    return list(session.scalars(select(Incident).where(Incident.expires_at > func.now()).order_by(Incident.id)))


def post_incident(session: Session, actor: Actor, text: str, categories: list[str], hours: float) -> None:
    """Until it expires, the notice enters its categories' drafts and stops their automatic replies."""
    actor.require("admin")
    text = checked_text(text, "The notice", 1000)
    known = list(session.scalars(select(Category.name).where(Category.name.in_(categories)).order_by(Category.name)))
    if not known or set(known) != set(categories):
        raise InvalidInput("Choose at least one existing category.")
    if not 0 < hours <= LONGEST_INCIDENT_HOURS:
        raise InvalidInput(f"A notice lasts for up to {LONGEST_INCIDENT_HOURS} hours.")
    session.add(Incident(text=text, categories=known, expires_at=seconds_from_now(hours * 3600)))
    audit.record(session, "incident_posted", actor=actor.name, text=text, categories=known, hours=hours)
    announce_change(session)


def end_incident(session: Session, actor: Actor, incident_id: int) -> None:
    actor.require("admin")
    if incident := session.get(Incident, incident_id):
        session.delete(incident)
        audit.record(session, "incident_ended", actor=actor.name, text=incident.text)
        announce_change(session)
