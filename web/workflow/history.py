"""The console's pages for a ticket's history and its forks."""

from uuid import UUID

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import validated
from ticket_agent.base.text.differences import differences
from ticket_agent.knowledge.articles import current_articles
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.replay import ArticlesAsOf, Fork
from ticket_agent.tickets.queries import find_ticket
from ticket_agent.workflow.graph.state import TicketState, question_of
from ticket_agent.workflow.replay.forks import forks
from ticket_agent.workflow.replay.forks.forks import Edits
from ticket_agent.workflow.replay.history import read_checkpoint, read_history
from ticket_agent.workflow.replay.recalls.states import list_corrections
from ticket_agent.workflow.replay.timeline import shown_fields, timeline
from web.accounts.sign_in import local_path
from web.base.forms import Field, Posted, Repeated
from web.base.posts import ReviewerPost
from web.base.rendering import ViewerPage
from web.base.schemas import TicketId
from web.review.selection import PageNumber

router = APIRouter(prefix="/tickets/{ticket_id}")

STEPS_A_PAGE = 100


@router.get("/history")
def history_page(page: ViewerPage, ticket: TicketId, page_number: PageNumber = 0) -> Response:
    # Imported on use, because it compiles the graph and so loads everything that the nodes need.
    from ticket_agent.workflow.replay import diagram

    with page.session as session:
        values = {"ticket": find_ticket(session, ticket), "forks": forks.list_forks(session, ticket)}
        history = read_history(session, ticket)
    steps = timeline(history)
    end = max(len(steps) - page_number * STEPS_A_PAGE, 0)
    return page.render(
        "workflow/history.html",
        steps=steps[max(end - STEPS_A_PAGE, 0) : end],
        page=page_number,
        more=end > STEPS_A_PAGE,
        picture=diagram,
        taken=diagram.path_taken(history),
        due=history[-1].next if history else [],
        **values,
    )


@router.get("/history/{checkpoint}")
def raw_state(page: ViewerPage, ticket: TicketId, checkpoint: str) -> Response:
    return PlainTextResponse(read_checkpoint(page.session, ticket, checkpoint).as_json())


@router.get("/history/{checkpoint}/fork")
def fork_form(page: ViewerPage, ticket: TicketId, checkpoint: str) -> Response:
    found, saved = find_ticket(page.session, ticket), read_checkpoint(page.session, ticket, checkpoint)
    research = saved.state.get("research")
    ids = [match["article"] for match in research["matches"] if not match["internal"]] if research else []
    choices, categories = current_articles(page.session, ids).values(), load_policies(page.session).categories
    values = {"ticket": found, "question": question_of(saved.state), "has_model": bool(page.settings.model)}
    return page.render("workflow/fork_form.html", choices=choices, categories=categories, **values)


@router.post("/history/{checkpoint}/fork")
def start_fork(
    post: ReviewerPost,
    ticket: TicketId,
    checkpoint: str,
    articles: Repeated[str],
    as_of: Posted[ArticlesAsOf] = "today",
    category: Field = "",
    text: Field = "",
    instruction: Field = "",
) -> Response:
    with post.transaction(then=Task.RUN_FORKS) as session:
        same_text = text.split() == question_of(read_checkpoint(session, ticket, checkpoint).state).split()
        wanted = {"category": category, "sources": articles, "text": not same_text and text, "instruction": instruction}
        edits = validated(Edits, {name: value for name, value in wanted.items() if value})
        fork = forks.start_fork(session, post.actor, ticket, checkpoint, edits, as_of)
        return post.redirect(f"/tickets/{ticket}/forks/{fork.id}")


@router.get("/forks/{fork_id}")
def fork_page(page: ViewerPage, ticket: TicketId, fork_id: UUID) -> Response:
    with page.session as session:
        found, fork = find_ticket(session, ticket), forks.find_fork(session, ticket, fork_id)
        original, own = forks.original_of(read_history(session, ticket), fork), read_history(session, fork.id)
        obstacle = forks.why_not_adoptable(session, found, fork)
        correction = next(iter(list_corrections(session, Fork.id == fork.id)), None)
    rows = _side_by_side(original.state, {**own[-1].state, "draft": fork.draft}) if own and not correction else []
    values = {"rows": rows, "steps": timeline(own), "obstacle": obstacle, "correction": correction}
    template = "workflow/correction.html" if correction else "workflow/fork.html"
    return page.render(template, ticket=found, fork=fork, **values)


@router.post("/forks/{fork_id}/adopt")
def adopt_fork(
    post: ReviewerPost, ticket: TicketId, fork_id: UUID, revision: Posted[int | None] = None, back: Field = ""
) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        adopted = forks.adopt(session, post.actor, ticket, fork_id, revision)
        done = "The draft is in review" if adopted.status == "queued" else "The correction is being drafted for review"
        return post.redirect(local_path(back or f"/tickets/{ticket}"), f"{done}. Nothing was sent.")


@router.post("/forks/{fork_id}/dismiss")
def dismiss_correction(post: ReviewerPost, ticket: TicketId, fork_id: UUID, back: Field = "") -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        forks.dismiss(session, post.actor, ticket, fork_id)
        return post.redirect(local_path(back or f"/tickets/{ticket}"), "The correction is dismissed")


def _side_by_side(original: TicketState, forked: TicketState) -> list[tuple[str, object, bool]]:
    """For each field that either state has: its name, the differences, and whether there are any."""
    was, now = ({"Customer's text": question_of(state), **shown_fields(state)} for state in (original, forked))
    return [(name, differences(was[name], now[name]), was[name] != now[name]) for name in was if was[name] or now[name]]
