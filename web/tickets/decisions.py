"""The buttons of the ticket page that decide on it, and those that take a decision back."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import StringConstraints

from ticket_agent.base.errors import validated
from ticket_agent.base.settings import Settings
from ticket_agent.channels.registry import can_send
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets import decisions
from ticket_agent.tickets import undo as undoing
from ticket_agent.tickets.incoming import read_json
from ticket_agent.tickets.outbox.enqueue import destination_of
from ticket_agent.tickets.replies import ReplyOrigin, SendOptions
from ticket_agent.tickets.transitions import lock_ticket
from ticket_agent.tickets.verdicts import classify_edit, edited_review
from web.assistant.tools import wanted_action
from web.base.forms import Field, Posted, Repeated, Revision, RowId, WholeForm
from web.base.posts import ReviewerPost
from web.base.schemas import TicketId
from web.base.wording import OUT_OF_SCOPE
from web.review.selection import FromQueue

router = APIRouter(prefix="/tickets/{ticket_id}")

# A version number and an article id, separated by a space.
KnownVersion = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9} ")]
# How long a toast offers to reopen a closed ticket. The ticket's page always offers that.
REOPEN_SECONDS = 10


@router.post("/send")
def send(
    post: ReviewerPost,
    ticket: TicketId,
    here: FromQueue,
    revision: Revision,
    form: WholeForm,
    files: Repeated[RowId],
    known: Repeated[KnownVersion],
    text: Field = "",
    category: Field = "",
    to: Field = "",
    origin: Field = "",
    promised_receiver: Posted[bool] = False,
    shadow: Posted[bool | None] = None,
) -> Response:
    sending = SendOptions(
        files=files,
        action=wanted_action(post.services.tools, form),
        origin=validated(ReplyOrigin, read_json(origin.encode())) if origin else None,
        to=to,
        promised_receiver=promised_receiver,
        undo_seconds=post.settings.undo_seconds,
        has_receiver=bool(post.settings.reply_url),
        shadow=shadow,
        known_versions={article: int(version) for version, _, article in (one.partition(" ") for one in known)},
    )
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        if in_review := lock_ticket(session, ticket).status == "review":
            sent = decisions.decide(
                session,
                post.actor,
                ticket,
                revision=revision,
                action="approve",
                text=text,
                **_category_options(category),
                sending=sending,
            )
        else:
            sent = decisions.write_reply(session, post.actor, ticket, revision=revision, text=text, sending=sending)
        edited = in_review and edited_review(session, ticket) is not None
        onward = here.onward if in_review else here.ticket_url(ticket)
        toast = _toast_for_reply(sent, installation(session), sending, post.settings)
        return post.redirect(
            onward, toast, ticket=ticket, revision=sent.revision, seconds=sending.undo_seconds, edited=edited
        )


@router.post("/close")
def close(post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision, category: Field = "") -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        closed = decisions.decide(
            session, post.actor, ticket, revision=revision, action="close", **_category_options(category)
        )
        toast = f"#{closed.number} closed"
        return post.redirect(here.onward, toast, ticket=ticket, revision=closed.revision, seconds=REOPEN_SECONDS)


@router.post("/spam")
def spam(
    post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision, block: Posted[bool] = False
) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        closed = decisions.mark_spam(session, post.actor, ticket, revision=revision, block=block)
        toast = f"#{closed.number} marked as spam" + (", and its sender blocked" if block else "")
        return post.redirect(here.onward, toast, ticket=ticket, revision=closed.revision, seconds=REOPEN_SECONDS)


@router.post("/redraft")
def redraft(
    post: ReviewerPost,
    ticket: TicketId,
    here: FromQueue,
    revision: Revision,
    articles: Repeated[str],
    category: Field = "",
    instruction: Field = "",
) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        decisions.decide(
            session,
            post.actor,
            ticket,
            revision=revision,
            action="redraft",
            articles=articles,
            instruction=instruction,
            **_category_options(category),
        )
        return post.redirect(here.ticket_url(ticket))


@router.post("/undo")
def undo(post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        undoing.undo(session, post.actor, ticket, revision)
        return post.redirect(here.ticket_url(ticket), "Back in review. Nothing was sent.")


@router.post("/withdraw")
def withdraw(
    post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision, though_left: Posted[bool] = False
) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        undoing.withdraw(session, post.actor, ticket, revision, though_left=though_left)
        toast = "No further attempt is made." if though_left else "The reply was not sent."
        return post.redirect(here.ticket_url(ticket), toast)


@router.post("/verdict", status_code=204)
def verdict(post: ReviewerPost, ticket: TicketId, reworded: Posted[bool]) -> None:
    with post.transaction() as session:
        classify_edit(session, post.actor, ticket, reworded=reworded)


def _toast_for_reply(ticket: Ticket, row: Installation, sending: SendOptions, settings: Settings) -> str:
    if row.shadow:
        return f"#{ticket.number} decided. Nothing is sent in shadow mode"
    if row.held:
        outlook = "waits until sending is released"
    elif destination_of(ticket, sending.has_receiver) == "polling":
        outlook = "will only be readable in the API"
    elif not can_send(settings, ticket.channel):
        outlook = "waits until its channel is set up"
    else:
        outlook = "follows its action" if sending.action else "is on its way"
    return f"Reply to #{ticket.number} {outlook}"


def _category_options(choice: str) -> dict[str, Any]:
    return {"out_of_scope": True} if choice == OUT_OF_SCOPE else {"category": choice}
