"""The middle of `rag`: gathering what a draft may rest on, and having it written."""

from dataclasses import dataclass, replace
from typing import Literal

from ticket_agent.assistant.checks.extensions import apply_extension_checks
from ticket_agent.assistant.drafting.prompt import count_before_window
from ticket_agent.assistant.drafting.request import DraftRequest, DraftResult, PromptMemory
from ticket_agent.assistant.memory.summary import EMPTY_SUMMARY, Summary, best_first
from ticket_agent.assistant.tools.declarations import Tools
from ticket_agent.assistant.tools.session import ToolSession
from ticket_agent.base.reasons import Reason, Why, combine_reasons
from ticket_agent.base.text.question import Question
from ticket_agent.knowledge.search.hits import Retrieval
from ticket_agent.storage.types.calls import Lookup, ModelCall
from ticket_agent.storage.types.drafts import staff_draft
from ticket_agent.tickets.actions.history import as_records
from ticket_agent.workflow.graph.context import RunContext
from ticket_agent.workflow.graph.requester import Background
from ticket_agent.workflow.graph.state import TicketState, question_of

MOST_UNTOLD = 16

Conversation = list[tuple[Literal["customer", "support"], str]]


@dataclass(frozen=True)
class Written:
    drafted: DraftResult
    # Why it must not leave unreviewed, though nothing is wrong with it.
    doubt: Reason | None
    lookups: list[Lookup]
    recollections: list[int]
    # If it has changed.
    summary: Summary | None
    # Something was known of the customer beyond this ticket's messages.
    is_personal: bool


async def write(
    state: TicketState, context: RunContext, question: Question, retrieval: Retrieval, category: str | None
) -> Written:
    resources, requester, words = context.resources, context.requester, question_of(state)
    # A reply may have been delivered after the message that is still open.
    in_order = sorted(state["messages"], key=lambda message: message.id in state["turn"]["unanswered"])
    conversation: Conversation = [("customer" if one.type == "human" else "support", one.text) for one in in_order]
    background = Background()
    if requester.has_past and requester.verified:
        background = await resources.read_background((requester, question, words))
    summary, calls = await _summarise(state, conversation, context)
    request = DraftRequest(
        conversation=conversation,
        subject=state["turn"]["subject"],
        language=question.language,
        hits=retrieval.hits,
        guidance=resources.guidance,
        instruction=(state.get("steering") or {}).get("instruction", ""),
        notice=resources.policies.notice(category),
        records=as_records(background.past_actions),
        remembered=_remembered(summary or state.get("summary") or EMPTY_SUMMARY, background, words),
    )
    offered = resources.tools if requester.verified else Tools()
    tools = ToolSession(
        offered, requester.customer, context.begin, requester.recorded, requester.may_look_up, background.lookups
    )
    if retrieval.hits or (resources.drafter.has_model and (tools.offer() or request.records)):
        context.begin(f"Drafting from “{retrieval.hits[0].title}”" if retrieval.hits else "Drafting")
        drafted = await resources.drafter.draft(request, context.show_text if context.progress else None, tools)
    else:
        drafted = DraftResult(staff_draft(request.notice, []) if request.notice else None, Why.NO_ARTICLE(), [])
    drafted = await apply_extension_checks(drafted, request, words, category)
    if tools.proposal:
        # A quoted article stands in for a model that failed, and announces nothing.
        drafted = replace(drafted, draft={**(drafted.draft or staff_draft("", [])), "action": tools.proposal})
    problem = combine_reasons([tools.review_reason, drafted.failure])
    return Written(
        replace(drafted, failure=problem, calls=calls + drafted.calls),
        tools.doubt or _doubt(drafted, retrieval, background),
        tools.lookups,
        [one.message_id for one in background.recollections],
        summary,
        bool(tools.lookups or tools.proposal or background.recollections or background.past_actions),
    )


def _doubt(drafted: DraftResult, retrieval: Retrieval, background: Background) -> Reason | None:
    if any(entry.outcome != "done" for entry in background.past_actions):
        return Why.ACTION_UNSETTLED()
    if any(record.kind != "lookup" for record in drafted.cited_records):
        return Why.ACTION_MENTIONED()
    # How well an article fits says nothing of a draft that rests on look-ups alone.
    from_lookups = drafted.cited_records and drafted.draft and not drafted.draft["sources"]
    return None if from_lookups and not Why.NO_INDEX.is_in(retrieval.doubt) else retrieval.doubt


def _remembered(summary: Summary, background: Background, words: str) -> PromptMemory:
    return PromptMemory(
        summary["text"],
        [(fact["by"], fact["text"]) for fact in best_first(summary["facts"], words)] if summary["facts"] else [],
        [
            (f"{one.created_at:%Y-%m-%d}", "customer" if one.author == "customer" else "support", one.gist)
            for one in background.recollections
        ],
    )


async def _summarise(
    state: TicketState, conversation: Conversation, context: RunContext
) -> tuple[Summary | None, list[ModelCall]]:
    """Once a message leaves the prompt's window, all that is settled is summarised, which lasts for some turns."""
    summary = state.get("summary")
    if summary is None or not context.resources.drafter.has_model:
        return None, []
    untold = [
        place
        for place, message in enumerate(state["messages"])
        if str(message.id).isdigit() and summary["text_through"] < int(str(message.id)) <= summary["facts_through"]
    ]
    # The thread's own window ends at twenty messages, however short they are.
    leaving = max(count_before_window(conversation), len(conversation) - MOST_UNTOLD)
    if not untold or untold[0] >= leaving:
        return None, []
    context.begin("Updating the summary")
    text, calls = await context.resources.drafter.summarise(summary["text"], [conversation[place] for place in untold])
    through = int(str(state["messages"][untold[-1]].id))
    return {**summary, "text": text, "text_through": through} if text else None, calls
