"""Assembling the reply that a reviewer approves, and refusing it if what they saw is no longer true."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.reasons import parts_of
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.knowledge.articles import NO_LONGER_PUBLIC, OUTDATED, article_states, why_outdated
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import CorrectionOf, Decision, Draft, Source, staff_draft, with_action
from ticket_agent.tickets.actions.approval import RequestedAction, approve_call, check_amounts, check_reply_against
from ticket_agent.tickets.attachments import files_for_reply
from ticket_agent.tickets.incoming import clean_if_text
from ticket_agent.tickets.requester import addresses_of, recipients_of

LONGEST_REPLY = 50_000


def _clean_values(fields: Any) -> Any:
    return {name: clean_if_text(value) for name, value in fields.items()} if isinstance(fields, dict) else fields


class ReplyOrigin(BaseModel):
    """What a reply's text was written from. The reply form posts it back with the text, so it needs cleaning."""

    sources: list[Annotated[Source, BeforeValidator(_clean_values)]] = Field([], max_length=20)
    correction: Annotated[CorrectionOf, BeforeValidator(_clean_values)] | None = None

    @classmethod
    def of(cls, draft: Draft | None) -> ReplyOrigin:
        return cls.model_validate(draft or {})


@dataclass(frozen=True)
class SendOptions:
    """Everything about a reply but its text, and what the ticket page showed when the reviewer approved it."""

    # For `files` and `origin`, None means those of the draft.
    files: Sequence[int] | None = None
    origin: ReplyOrigin | None = None
    # The action that must succeed before the reply leaves.
    action: RequestedAction | None = None
    # Which of the ticket's addresses a mail goes to.
    to: str | None = None
    # How long the reply waits in the outbox before its first attempt.
    undo_seconds: float = 0
    # A reply URL is configured, so only a post to that URL counts as delivering the reply.
    has_receiver: bool = False
    # The page told the reviewer that the reply would be posted to the reply URL.
    promised_receiver: bool = False
    # A bulk rerun is sending an approved reply again, and nobody has looked at the ticket.
    is_rerun: bool = False
    # Whether the page showed shadow mode as on. None skips that check.
    shadow: bool | None = None
    # The newer versions of cited articles that the page warned of. None for an API caller, who is taken to know the
    # versions that the ticket's review reason names.
    known_versions: Mapping[str, int] | None = None


def approve(
    session: Session, actor: Actor, ticket: Ticket, decision: Decision, text: str | None, sending: SendOptions
) -> Draft:
    """Checks the reply with its files, recipients and action. Puts it in `decision`, and returns it."""
    shadow = installation(session).shadow
    if sending.shadow not in (None, shadow):
        raise Conflict(
            "Shadow mode has been turned on, so this would not be sent. Nothing was decided."
            if shadow
            else "Shadow mode has ended, so this would now be sent to the customer. Nothing was decided."
        )
    if sending.promised_receiver and not sending.has_receiver:
        raise Conflict("The address for replies has been removed, so this would not be posted. Nothing was decided.")
    reply = _with_text(ticket.draft, text, sending.origin)
    if files := files_for_reply(session, ticket, sending.files):
        reply["files"] = files
    if sending.to or addresses_of(ticket):
        reply["recipients"] = recipients_of(ticket, sending.to)
        if len(addresses_of(ticket)) > 1:
            ticket.route = (ticket.route or {}) | {"to": reply["recipients"]["to"]}
    approved = approve_call(session, actor, ticket, sending.action) if sending.action else None
    if sending.action:
        check_amounts(reply["text"], sending.action)
    check_reply_against(session, ticket, reply, approved)
    if shadow:
        decision["in_shadow"] = True
    elif approved:
        decision["approved_call"] = approved
    decision["draft"] = reply = with_action(reply, approved["call"] if approved else None)
    decision["cited"] = _cited_versions(session, ticket, reply["sources"], sending.known_versions)
    decision["undo_seconds"], decision["for_receiver"] = sending.undo_seconds, sending.has_receiver
    return reply


def is_staff_work(draft: Draft) -> bool:
    """Whether a new draft would lose something that staff wrote, attached or still have to approve."""
    return draft["kind"] == "staff" or "action" in draft or "files" in draft


def _with_text(draft: Draft | None, text: str | None, origin: ReplyOrigin | None) -> Draft:
    if text is not None:
        text = checked_text(text, "The reply", LONGEST_REPLY)
    elif draft and draft["text"]:
        text = draft["text"]
    else:
        raise InvalidInput("This ticket has no draft. Give the text of the reply.")
    is_unchanged = draft is not None and draft["text"] == text
    origin = ReplyOrigin.of(draft) if is_unchanged or origin is None else origin
    reply = staff_draft(text, origin.sources)
    if draft and is_unchanged:
        reply.update({"kind": draft["kind"], "cited_text": draft["cited_text"], "findings": draft["findings"]})
    if origin.correction:
        reply["correction"] = origin.correction
    return reply


def _cited_versions(
    session: Session, ticket: Ticket, sources: list[Source], known: Mapping[str, int] | None
) -> list[Source]:
    """The article versions that must still be current at sending. A change that the reviewer knows of is accepted."""
    current = article_states(session, [source["article"] for source in sources])
    warnings = [part["data"] for part in parts_of(ticket.review_reason) if part["code"] in OUTDATED]
    accepted = {one["article"]: one["version"] for one in warnings} if known is None else known
    cited = []
    for source in sources:
        if (article := current.get(source["article"])) is None:
            raise InvalidInput(f"There is no article {source['article'][:200]!r}.")
        if accepted.get(article.article_id) == article.version:
            if article.status == "published":
                cited.append(Source(article=article.article_id, version=article.version))
        elif known is not None and why_outdated(source, article):
            now = NO_LONGER_PUBLIC.get(article.status, "has changed since the draft was made")
            raise Conflict(
                f"This reply rests on “{article.title}”, which {now}. Redraft it, or send it knowingly.",
                unless=("known", f"{article.version} {article.article_id}"),
            )
        else:
            cited.append(source)
    return cited
