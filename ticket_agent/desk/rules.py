"""Rules by sender and subject, for tickets that no person has touched yet. None of them can send anything."""

from collections.abc import Iterable
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.access.users import reviewer
from ticket_agent.desk.models import Rule, RuleAction, RuleField
from ticket_agent.errors import InvalidInput
from ticket_agent.storage.installation import announce_change
from ticket_agent.text.clean import typed


def list_rules(session: Session) -> list[Rule]:
    return list(session.scalars(select(Rule).order_by(Rule.id)))


def add_rule(
    session: Session,
    actor: Actor,
    field: RuleField,
    pattern: str,
    action: RuleAction,
    assignee_id: int | None = None,
    ticket_id: UUID | None = None,
) -> None:
    # Blocking one sender is part of marking spam. Anything wider is for admins.
    blocks_one = (field, action) == ("sender", "spam") and not pattern.strip().startswith("@")
    actor.require("reviewer" if blocks_one else "admin")
    pattern = typed(pattern, "The pattern", 300).casefold()
    if field == "sender" and ("@" not in pattern or pattern.endswith("@") or "*" in pattern):
        raise InvalidInput("Give a sender as ana@example.com, or a whole domain as @example.com.")
    assignee_id = reviewer(session, assignee_id).id if action == "assign" else None
    values = {"field": field, "pattern": pattern, "action": action, "assignee_id": assignee_id}
    if session.scalar(select(Rule).filter_by(**values)) is None:
        session.add(Rule(**values, ticket_id=ticket_id))
        audit.record(session, "rule_added", actor=actor.name, field=field, pattern=pattern, action=action)
        announce_change(session)


def remove_rule(session: Session, actor: Actor, rule_id: int) -> None:
    actor.require("admin")
    _remove(session, actor, session.get(Rule, rule_id))


def lift_block(session: Session, actor: Actor, ticket_id: UUID) -> None:
    """Removes the rule that was made by marking this ticket as spam."""
    _remove(session, actor, session.scalar(select(Rule).filter_by(ticket_id=ticket_id)))


def _remove(session: Session, actor: Actor, rule: Rule | None) -> None:
    if rule:
        session.delete(rule)
        audit.record(session, "rule_removed", actor=actor.name, field=rule.field, pattern=rule.pattern)
        announce_change(session)


def first_match(rules: Iterable[Rule], sender: str, subject: str) -> Rule | None:
    """A sender matches by address or by domain, and a subject by containing the words. Case never matters."""
    sender, subject = sender.casefold(), subject.casefold()
    senders = (sender, f"@{sender.rpartition('@')[2]}")
    return next((rule for rule in rules if rule.pattern in (senders if rule.field == "sender" else subject)), None)
