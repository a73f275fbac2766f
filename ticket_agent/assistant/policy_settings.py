"""What an admin sets: categories and their policies, the stop switch, and the guidance."""

from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.base.text.cleaning import typed
from ticket_agent.knowledge.triage.categories import MAX_NAME_LENGTH, ensure_categories, spelling_key
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import Installation, announce_change, installation
from ticket_agent.storage.models.triage import Category, Policy, Priority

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
    row = lock_installation(session)
    if row.auto_send_stopped == stopped:
        return
    row.auto_send_stopped = stopped
    audit.record(session, "auto_send_stopped" if stopped else "auto_send_resumed", actor=actor.name)
    announce_change(session)


def set_guidance(session: Session, actor: Actor, guidance: str) -> None:
    actor.require("admin")
    guidance = typed(guidance, "The guidance", LONGEST_GUIDANCE) if guidance.strip() else ""
    installation(session).guidance = guidance
    audit.record(session, "guidance_set", actor=actor.name, text=guidance)
    announce_change(session)
