"""Saved replies: texts that an admin stores for reviewers to insert."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.console import SavedReply


def list_saved_replies(session: Session) -> list[SavedReply]:
    return list(session.scalars(select(SavedReply).order_by(func.lower(SavedReply.name))))


def save_reply(session: Session, actor: Actor, reply_id: int | None, name: str, text: str) -> None:
    actor.require("admin")
    reply = (session.get(SavedReply, reply_id) if reply_id else None) or SavedReply()
    reply.name, reply.text = checked_text(name, "The name", 100), checked_text(text, "The text", 10_000)
    session.add(reply)
    audit.record(session, "saved_reply_set", actor=actor.name, name=reply.name)


def remove_reply(session: Session, actor: Actor, reply_id: int) -> None:
    actor.require("admin")
    if reply := session.get(SavedReply, reply_id):
        session.delete(reply)
        audit.record(session, "saved_reply_removed", actor=actor.name, name=reply.name, text=reply.text)
