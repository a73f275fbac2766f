"""The graph's four nodes. They only read and fill caches: a ticket changes when its run is committed."""

import random

from langgraph.runtime import Runtime

from ticket_agent.assistant.autonomy.evidence import reply_score
from ticket_agent.assistant.drafting.prompt import PROMPT_VERSION
from ticket_agent.assistant.drafting.request import DraftResult
from ticket_agent.assistant.policy import Policies
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.text.question import RawQuestion
from ticket_agent.knowledge.search.hits import Retrieval
from ticket_agent.knowledge.search.retrieval import GOOD_FIT, Query
from ticket_agent.knowledge.triage.signals import asks_for_person, priority_of
from ticket_agent.storage.models.triage import Priority
from ticket_agent.storage.types import ModelCall, as_correction
from ticket_agent.workflow.graph.context import RunContext
from ticket_agent.workflow.graph.drafting import write_draft
from ticket_agent.workflow.graph.state import Match, Reply, Research, Steering, TicketState, Triage, holds_correction

# Below this confidence the chat model is asked for a second opinion on the category.
UNSURE = 0.5


async def classify(state: TicketState, runtime: Runtime[RunContext]) -> TicketState:
    """Triages the turn, and sends it straight to review if a person must write the reply."""
    policies = runtime.context.resources.policies
    asked = _asked(state)
    words = f"{asked.subject}\n{asked.text}"
    triage = _steering(state).get("triage") or await _triage(runtime.context, asked, words)
    runtime.context.show_step(f"Sorted into {triage['category'] or 'no category'} ({triage['confidence']:.0%})")
    if state["turn"]["taken_over"]:
        reason: Reason | None = Why.TAKEN_OVER()
    elif asks_for_person(words):
        reason = Why.ASKED_FOR_PERSON()
    else:
        reason = policies.why_person(_likely_category(triage))
    return {"triage": triage, "review_reason": reason} if reason else {"triage": triage}


async def rag(state: TicketState, runtime: Runtime[RunContext]) -> TicketState:
    """Searches the articles, drafts a reply, and sets a review reason unless the reply may be sent automatically."""
    context, resources, policies = runtime.context, runtime.context.resources, runtime.context.resources.policies
    triage, steering = state.get("triage"), _steering(state)
    category, confidence = (triage["category"], triage["confidence"]) if triage else (None, 0)
    picked = steering.get("articles", [])
    context.show_step("Reading the chosen articles" if picked else "Searching the articles")
    question = context.question or (await resources.understand(_asked(state)))[0]
    retrieval = await resources.search(Query(question, category, picked))
    written = await write_draft(state, context, question, retrieval, category)
    drafted, incident = written.drafted, policies.notice(category)
    context.calls += drafted.calls

    # Both force a review. The reviewer is shown a failure before the policy's own reason, and a doubt only after it.
    failure = state["turn"]["caution"] or drafted.failure
    doubt = _why_never_automatic(state) or written.doubt
    score = reply_score(confidence, _best_fit(retrieval, drafted), not (failure or doubt or incident))
    # A dry run or a test chat shows whether the draft qualifies for sending, so it is never drawn for an audit.
    draw = 1 if state.get("rehearsal") or context.is_test else random.random()
    autonomy = policies.route(category, resources.setup, score, draw)
    research = Research(
        matches=_matches(retrieval),
        calls=drafted.calls,
        prompt_version=str(PROMPT_VERSION),
        policy=policies.describe(category),
        generation=resources.generation,
        setup=resources.setup,
        score=score,
        threshold=autonomy.threshold,
        audit_share=autonomy.audit_share,
        **written.research,
    )
    draft, replaced = drafted.draft, state.get("draft")
    if replaced and "correction" in replaced:
        draft = as_correction(draft, replaced["correction"])
    update: TicketState = {"research": research, "draft": draft}
    if written.summary:
        update["summary"] = written.summary
    if state.get("decision"):
        update["decision"] = None

    # A turn that has already been in review can only leave through review.
    redrafted = Why.REDRAFTED() if state.get("review_reason") or triage is None else None
    if reason := failure or redrafted or policies.why_review(category, confidence, autonomy) or doubt:
        update["review_reason"] = reason
    elif state.get("rehearsal"):
        update["review_reason"] = Why.WOULD_SEND()
    # Shadow mode and the hold after a restore both keep an automatic reply from leaving.
    elif (policies.shadow or policies.held) and not context.is_test:
        update["review_reason"] = Why.WOULD_HAVE_LEFT() if policies.shadow else Why.RESTORED()
    return update


async def human(state: TicketState, runtime: Runtime[RunContext]) -> TicketState:
    """Applies the reviewer's decision. LangGraph lets any resume pass the pause, so the decision is checked here."""
    decision = state.get("decision")
    if decision is None or decision["revision"] != runtime.context.revision:
        return {"decision": None}
    update: TicketState = {}
    if decision["action"] == "approve":
        update["draft"] = decision["draft"]
    elif decision["action"] == "redraft" and not decision.get("as_before"):
        # A correction may answer an earlier question than the last, so it keeps its steering unless staff change that.
        kept = _steering(state) if holds_correction(state) else {}
        update["steering"] = Steering(
            articles=decision.get("articles", kept.get("articles", [])),
            instruction=decision.get("instruction", kept.get("instruction", "")),
        )
    if decision["category"]:
        triage = staff_triage(state, decision["category"], runtime.context.resources.policies)
        update["triage"] = {**triage, "replaces": (decision["revision"], state.get("triage"))}
    return update


async def reply(state: TicketState) -> TicketState:
    """Records the intent to send the draft. The run's commit puts it in the outbox."""
    decision = state.get("decision")
    return {"reply": Reply(actor=decision["actor"] if decision else None)}


def staff_triage(state: TicketState, name: str, policies: Policies) -> Triage:
    before = state.get("triage")
    return Triage(
        category=name,
        confidence=1.0,
        priority=_priority(_asked(state).text, name, policies),
        language=before["language"] if before else "",
        chosen_by="staff",
        classifier_version=before["classifier_version"] if before else None,
        policy=policies.describe(name),
        calls=[],
    )


async def _triage(context: RunContext, asked: RawQuestion, words: str) -> Triage:
    resources = context.resources
    context.question, prediction = await resources.understand(asked)
    known = resources.policies.categories
    candidates = {name: known[name].description for name in prediction.alternatives if name in known}
    second_opinion, calls = None, list[ModelCall]()
    if prediction.confidence < UNSURE and len(candidates) > 1 and resources.drafter.has_model:
        second_opinion, calls = await resources.drafter.second_opinion(context.question.text, candidates)
    context.calls += calls
    name = second_opinion or prediction.category
    triage = Triage(
        category=name,
        confidence=prediction.confidence,
        priority="normal",
        language=context.question.language,
        chosen_by="classifier" if name == prediction.category else "model",
        classifier_version=resources.classifier.version,
        policy=resources.policies.describe(name),
        calls=calls,
    )
    triage["priority"] = _priority(words, _likely_category(triage), resources.policies)
    return triage


def _likely_category(triage: Triage) -> str | None:
    """The category, unless it is only a guess, which should neither set the priority nor call for a person."""
    return triage["category"] if triage["confidence"] >= UNSURE or triage["chosen_by"] == "model" else None


def _priority(words: str, name: str | None, policies: Policies) -> Priority:
    category = policies.categories.get(name or "")
    return priority_of(words, category.priority if category else "normal")


def _steering(state: TicketState) -> Steering:
    return state.get("steering") or {}


def _asked(state: TicketState) -> RawQuestion:
    turn = state["turn"]
    from_customer = [message for message in state["messages"] if message.type == "human"]
    unanswered = [message.text for message in from_customer if message.id in turn["unanswered"]]
    answered = [message.text for message in from_customer if message.id not in turn["unanswered"]]
    # Staff may ask for a draft on a ticket that has been answered.
    unanswered = unanswered or ([answered.pop()] if answered else [])
    # After the first answer, the subject describes the earlier question and no longer this one.
    if answered:
        return RawQuestion("\n\n".join(unanswered), earlier=answered[-1])
    return RawQuestion("\n\n".join(unanswered), turn["subject"])


def _best_fit(retrieval: Retrieval, drafted: DraftResult) -> float:
    cited = {source["article"] for source in drafted.draft["sources"]} if drafted.draft else set()
    return max(
        (hit.fit for hit in retrieval.hits if hit.article in cited), default=GOOD_FIT * bool(drafted.cited_records)
    )


def _why_never_automatic(state: TicketState) -> Reason | None:
    triage = state.get("triage")
    # A ticket's text could talk the chat model into choosing a category whose policy sends automatically.
    if triage and triage["chosen_by"] == "model":
        return Why.MODEL_CHOSE_CATEGORY()
    if any(asks_for_person(message.text) for message in state["messages"] if message.type == "human"):
        return Why.ASKED_FOR_PERSON_EARLIER()
    return state["turn"]["review_reason"]


def _matches(retrieval: Retrieval) -> list[Match]:
    return [
        Match(article=hit.article, version=hit.version, score=round(hit.fit, 3), internal=internal)
        for internal, hits in ((False, retrieval.hits), (True, retrieval.internal))
        for hit in hits
    ]
