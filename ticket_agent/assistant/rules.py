"""Rules that close or assign a ticket by its sender or subject. They apply only until it is answered or handled."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from uuid import UUID

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.base.text.normalization import normalize
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.accounts.users import get_reviewer
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.rules import Rule, RuleAction, RuleField

LONGEST_SENDERS = 10_000
LONGEST_WORDS = 300

# These scripts put no space between words or, in Korean, before an ending. Each character counts as a word.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_SENDER = re.compile(r"(?:mailto:)?([^@*:]*@[\w-]+(?:\.[\w-]+)*)\.?")
_QUOTED_NAME = re.compile(r'"[^"]*"(?=\s*<)|\([^()]*\)')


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
) -> list[Rule]:
    """Adds a rule, or one for each sender in a list. Returns the rules that did not exist already.

    With `ticket_id`, the rule blocks that ticket's sender. A reviewer may do that when marking a ticket as spam.
    """
    actor.require("reviewer" if ticket_id and (field, action) == ("sender", "spam") else "admin")
    assignee_id = get_reviewer(session, assignee_id).id if action == "assign" else None
    added = []
    for stored_pattern in _sender_of_ticket(pattern) if ticket_id else _typed_patterns(field, pattern):
        values = {"field": field, "pattern": stored_pattern, "action": action, "assignee_id": assignee_id}
        if session.scalar(select(Rule).filter_by(**values)) is None:
            added.append(Rule(**values, ticket_id=ticket_id))
            audit.record(session, "rule_added", actor=actor.name, field=field, pattern=stored_pattern, action=action)
    if added:
        session.add_all(added)
        session.flush()
        announce_change(session)
    return added


def _sender_of_ticket(address: str) -> list[str]:
    """The customer chose this address, so it is never parsed as a list or a domain, which would block others."""
    if not all(address.strip().rpartition("@")):
        raise InvalidInput("This ticket has no sender's address to block.")
    return [address.strip().casefold()]


def _typed_patterns(field: RuleField, pattern: str) -> list[str]:
    if field == "sender":
        return read_senders(checked_text(pattern, "The list of senders", LONGEST_SENDERS))
    if spaced_words(pattern := checked_text(pattern, "The pattern", LONGEST_WORDS)).isspace():
        raise InvalidInput("The pattern is empty.")
    return [pattern.casefold()]


def remove_rule(session: Session, actor: Actor, rule_id: int) -> None:
    actor.require("admin")
    _remove(session, actor.name, Rule.id == rule_id)


def unblock(session: Session, actor: str, address: str) -> bool:
    """Removes the spam rules for this exact address, but not those for its domain. Returns whether any existed."""
    blocks = (Rule.field == "sender") & (Rule.pattern == address.casefold()) & (Rule.action == "spam")
    return _remove(session, actor, blocks)


def lift_block(session: Session, actor: Actor, ticket_id: UUID) -> None:
    """Removes the rule that was made by marking this ticket as spam."""
    _remove(session, actor.name, Rule.ticket_id == ticket_id)


def _remove(session: Session, actor: str, condition: ColumnElement[bool]) -> bool:
    removed = session.execute(delete(Rule).where(condition).returning(Rule.field, Rule.pattern)).all()
    for field, pattern in removed:
        audit.record(session, "rule_removed", actor=actor, field=field, pattern=pattern)
    if removed:
        announce_change(session)
    return bool(removed)


def first_match(rules: Iterable[Rule], sender: str, subject: str) -> Rule | None:
    """A sender matches by address or by domain, and a subject by whole words. Case never matters."""
    senders = (sender.casefold(), f"@{sender.casefold().rpartition('@')[2]}")
    words = ""
    for rule in rules:
        if rule.field == "sender":
            if rule.pattern in senders:
                return rule
        elif _spaced_pattern(rule.pattern) in (words := words or spaced_words(subject)):
            return rule
    return None


def read_senders(text: str) -> list[str]:
    """Parses a list of addresses and domains as mail programs write it, such as `News <a@x.example>, @y.example`."""
    senders, stray = [], ""
    for word in re.findall(r"<[^<>]*>|[^\s<>,;、]+", _QUOTED_NAME.sub(" ", normalize("NFKC", text).casefold())):
        sender = _SENDER.fullmatch(word.strip("<>'\" "))
        if not sender:
            stray = stray or word
            continue
        # Other words are allowed only as the name before an address in angle brackets.
        if stray and (not word.startswith("<") or ("@" in stray and stray != "@")):
            break
        senders.append(sender[1])
        stray = ""
    if stray or not senders:
        raise InvalidInput(
            f"“{stray or text}” is not a sender. Write ana@example.com, or @example.com for a whole domain."
        )
    return list(dict.fromkeys(senders))


def spaced_words(text: str) -> str:
    """Surrounds each word and each symbol with single spaces, so that a substring search matches whole words."""
    spaced, in_word = [], False
    for character in normalize("NFKC", text).casefold():
        kind = unicodedata.category(character)
        if kind.startswith("M"):
            # An accent or a vowel sign belongs to the letter before it.
            spaced.append(character)
        elif kind != "Cf":
            is_letter = character.isalnum() and not unicodedata.name(character, "").startswith(_UNSPACED)
            spaced.append(character if is_letter and in_word else f" {character}")
            in_word = is_letter
    return f" {' '.join(''.join(spaced).split())} "


_spaced_pattern = lru_cache(4096)(spaced_words)
