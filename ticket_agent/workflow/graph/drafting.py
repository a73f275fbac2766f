"""The drafting step of the `rag` node: gathers what a draft may use, and has the drafter write it."""

from dataclasses import replace
from typing import Literal, NamedTuple

from ticket_agent.assistant.checks.extensions import apply_extension_checks
from ticket_agent.assistant.drafting.prompt import count_before_window
from ticket_agent.assistant.drafting.request import DraftRequest, DraftResult, PromptMemory
from ticket_agent.assistant.memory.summary import EMPTY_SUMMARY, Summary, best_first
from ticket_agent.assistant.tools.declarations import Tools
from ticket_agent.assistant.tools.session import ToolSession
from ticket_agent.base.reasons import Reason, Why, combine_reasons
from ticket_agent.base.text.question import Question
from ticket_agent.knowledge.search.hits import Retrieval
from ticket_agent.storage.types import ModelCall, staff_draft
from ticket_agent.tickets.actions.history import as_records
from ticket_agent.workflow.graph.context import Background, RunContext
from ticket_agent.workflow.graph.state import RequesterResearch, TicketState, question_of

MOST_UNSUMMARISED = 16

type Conversation = list[tuple[Literal["customer", "support"], str]]


class Written(NamedTuple):
    drafted: DraftResult
    # Why the draft needs a review even if it passed every check.
    doubt: Reason | None
    research: RequesterResearch
    # The new summary, or None if it has not changed.
    summary: Summary | None


async def write_draft(
    state: TicketState, context: RunContext, question: Question, retrieval: Retrieval, category: str | None
) -> Written:
    resources, requester, text = context.resources, context.requester, question_of(state)
    # Unanswered messages go last, because a reply to an earlier message may have been delivered after them.
    in_order = sorted(state["messages"], key=lambda message: message.id in state["turn"]["unanswered"])
    conversation: Conversation = [("customer" if one.type == "human" else "support", one.text) for one in in_order]
    background = Background()
    if requester.has_past and requester.verified:
        background = await resources.read_background((requester, question, text))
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
        remembered=_prompt_memory(summary or state.get("summary") or EMPTY_SUMMARY, background, text),
    )
    offered = resources.tools if requester.verified else Tools()
    tools = ToolSession(
        offered, requester.customer, context.show_step, requester.recorded, requester.may_look_up, background.lookups
    )
    if retrieval.hits or (resources.drafter.has_model and (tools.offer() or request.records)):
        context.show_step(f"Drafting from “{retrieval.hits[0].title}”" if retrieval.hits else "Drafting")
        drafted = await resources.drafter.draft(request, context.show_text if context.progress else None, tools)
    else:
        drafted = DraftResult(staff_draft(request.notice, []) if request.notice else None, Why.NO_ARTICLE(), [])
    drafted = await apply_extension_checks(drafted, request, text, category, resources.missing_checks)
    if tools.proposal:
        # The proposed action is kept even if the model then failed, and left a quoted article or no draft at all.
        drafted = replace(drafted, draft={**(drafted.draft or staff_draft("", [])), "action": tools.proposal})
    failure = combine_reasons([tools.review_reason, drafted.failure])
    drafted = replace(drafted, failure=failure, calls=calls + drafted.calls)
    doubt = tools.doubt or _doubt(drafted, retrieval, background)
    return Written(drafted, doubt, _requester_research(requester.key, tools, background), summary)


def _requester_research(key: str, tools: ToolSession, background: Background) -> RequesterResearch:
    research = RequesterResearch()
    if tools.lookups or tools.proposal or background.past_messages or background.past_actions:
        research["customer"] = key
    if tools.lookups:
        research["lookups"] = tools.lookups
    if background.past_messages:
        research["recollections"] = [message.message_id for message in background.past_messages]
    return research


def _doubt(drafted: DraftResult, retrieval: Retrieval, background: Background) -> Reason | None:
    if any(entry.outcome != "done" for entry in background.past_actions):
        return Why.ACTION_UNSETTLED()
    if any(record.kind != "lookup" for record in drafted.cited_records):
        return Why.ACTION_MENTIONED()
    # A poor search result is no reason to doubt a draft that cites only look-ups. A missing index still is.
    from_lookups = drafted.cited_records and drafted.draft and not drafted.draft["sources"]
    return None if from_lookups and not Why.NO_INDEX.is_in(retrieval.doubt) else retrieval.doubt


def _prompt_memory(summary: Summary, background: Background, text: str) -> PromptMemory:
    return PromptMemory(
        summary["text"],
        [(fact["by"], fact["text"]) for fact in best_first(summary["facts"], text)] if summary["facts"] else [],
        [
            (f"{one.created_at:%Y-%m-%d}", "customer" if one.author == "customer" else "support", one.gist)
            for one in background.past_messages
        ],
    )


async def _summarise(
    state: TicketState, conversation: Conversation, context: RunContext
) -> tuple[Summary | None, list[ModelCall]]:
    """When a message drops out of the prompt, summarises all answered messages at once, which lasts some turns."""
    summary = state.get("summary")
    if summary is None or not context.resources.drafter.has_model:
        return None, []
    unsummarised = [
        place
        for place, message in enumerate(state["messages"])
        if str(message.id).isdigit() and summary["text_through"] < int(str(message.id)) <= summary["facts_through"]
    ]
    # The thread keeps only twenty messages, however short, so they must be summarised before they leave it too.
    leaving = max(count_before_window(conversation), len(conversation) - MOST_UNSUMMARISED)
    if not unsummarised or unsummarised[0] >= leaving:
        return None, []
    context.show_step("Updating the summary")
    messages = [conversation[place] for place in unsummarised]
    text, calls = await context.resources.drafter.summarise(summary["text"], messages)
    through = int(str(state["messages"][unsummarised[-1]].id))
    return {**summary, "text": text, "text_through": through} if text else None, calls
