"""Drafts a reply, checks it, and decides when to ask again or to ask the backup model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ticket_agent.assistant.checks.checker import BEYOND_REWRITING, check_quoted, check_written
from ticket_agent.assistant.drafting.citations import CITATION, cited_numbers, renumber, tidy, without_citations
from ticket_agent.assistant.drafting.excerpts import beginning, relevant_part
from ticket_agent.assistant.drafting.prompt import (
    NO_ANSWER,
    SUMMARY_BUDGET,
    Prompt,
    draft_prompt,
    rewrite_messages,
    summary_messages,
    triage_messages,
)
from ticket_agent.assistant.drafting.request import CustomerRecord, DraftRequest, DraftResult, OnText
from ticket_agent.base.reasons import Reason, Why, combine_reasons, explain
from ticket_agent.base.settings import Settings
from ticket_agent.storage.types import Draft, ModelCall, Source

if TYPE_CHECKING:
    from ticket_agent.assistant.drafting.model import Answer, ChatModel
    from ticket_agent.assistant.tools.session import ToolSession

# About 400 English words.
LONGEST_QUOTE_BYTES = 2500
_DECLINED = re.compile(rf"{NO_ANSWER}|(?i:^\W*no[ _\\]+answer\W*$)")


class Drafter:
    """Each worker process has one drafter, which must be created and used inside its event loop."""

    def __init__(self, settings: Settings) -> None:
        self._models = _connect(settings)
        self.has_model = bool(self._models)

    async def draft(
        self, request: DraftRequest, on_text: OnText | None = None, tools: ToolSession | None = None
    ) -> DraftResult:
        """Makes at most three calls, besides those that request tools: one draft by each model, and one rewrite."""
        if not self._models:
            quoted = _quoted_draft(request)
            return DraftResult(quoted, _first_finding(quoted), [])

        calls: list[ModelCall] = []
        failed: list[Draft] = []
        for model in self._ordered_models():
            prompt, answer = await _first_draft(model, request, tools, on_text, calls)
            while True:
                calls.append(answer.call)
                if _DECLINED.search(answer.text):
                    return DraftResult(None, Why.MODEL_FOUND_NO_ANSWER(), calls)
                if not answer.text:
                    break
                draft, records = _written_draft(answer, request, prompt)
                if all(finding["check"] in BEYOND_REWRITING for finding in draft["findings"]):
                    return DraftResult(draft, _first_finding(draft), calls, records)
                failed.append(draft)
                if len(failed) > 1:
                    break
                answer = await model.ask(rewrite_messages(prompt, answer.text, draft["findings"]), "rewrite", on_text)
        return _for_review(request, failed, calls)

    async def summarise(self, summary: str, turns: Sequence[tuple[str, str]]) -> tuple[str | None, list[ModelCall]]:
        """Returns the summary with these turns added, or None if there is no model or the call fails."""
        if not self._models:
            return None, []
        answer = await self._ordered_models()[0].ask(summary_messages(summary, turns), "summary")
        text = "" if _DECLINED.search(answer.text) else beginning(answer.text, SUMMARY_BUDGET)
        return text or None, [answer.call]

    async def second_opinion(self, text: str, candidates: Mapping[str, str]) -> tuple[str | None, list[ModelCall]]:
        """Asks the model for a category. Returns None if it chooses none, the call fails, or there is no model."""
        calls: list[ModelCall] = []
        for model in self._ordered_models() if candidates else []:
            answer = await model.ask(triage_messages(text, candidates), "triage")
            calls.append(answer.call)
            if answer.text:
                return None if answer.cut_off else _chosen_category(answer.text, candidates), calls
        return None, calls

    async def try_each_model(self) -> list[str]:
        """Sends each model a test request, and describes the failures."""
        calls = [(await model.ask(triage_messages("Hello", {"greeting": ""}), "triage")).call for model in self._models]
        return [explain(failure) for failure in _model_failures(calls)]

    async def close(self) -> None:
        for model in self._models:
            await model.close()

    def _ordered_models(self) -> list[ChatModel]:
        """Puts the backup first after the main model has timed out, so that not every ticket waits for that timeout."""
        return self._models[::-1] if self._models and not self._models[0].may_go_first() else self._models


def _connect(settings: Settings) -> list[ChatModel]:
    if not settings.model:
        return []
    from ticket_agent.assistant.drafting.model import ChatModel

    server = (settings.model_base_url, settings.model_api_key)
    models = [ChatModel(settings.model, *server, settings.model_timeout)]
    if settings.backup_model:
        # A base URL and its key stay together, so that neither server sees the other's key.
        own = (settings.backup_model_base_url, settings.backup_model_api_key)
        models.append(ChatModel(settings.backup_model, *(own if any(own) else server), settings.model_timeout))
    return models


async def _first_draft(
    model: ChatModel, request: DraftRequest, tools: ToolSession | None, on_text: OnText | None, calls: list[ModelCall]
) -> tuple[Prompt, Answer]:
    """Asks for a draft, running the tools that the model requests until it writes one.

    Each step is a new prompt with the results so far as sources, not a growing chat. So the prompt keeps to its budget,
    the backup model can take over, and no server's rules for passing reasoning back apply.
    """
    while True:
        offer, found = (tools.offer(), tools.records) if tools else ([], [])
        prompt = draft_prompt(replace(request, records=[*request.records, *found]), with_tools=bool(offer))
        answer = await model.ask(prompt.messages, "draft", on_text, offer)
        if not (tools and answer.requests):
            return prompt, answer
        calls.append(answer.call)
        await tools.use(answer.requests)


def _written_draft(answer: Answer, request: DraftRequest, prompt: Prompt) -> tuple[Draft, list[CustomerRecord]]:
    """Builds and checks the draft from a model's answer. Also returns the customer records that the draft cites."""
    as_numbered = tidy(answer.text)
    cited = [number for number in cited_numbers(as_numbered) if 1 <= number <= len(prompt.sources)]
    articles, records = [n for n in cited if n <= prompt.articles], [n for n in cited if n > prompt.articles]
    draft = Draft(
        text=without_citations(as_numbered),
        kind="written",
        cited_text=renumber(as_numbered, articles + records),
        sources=[Source(article=request.hits[n - 1].article, version=request.hits[n - 1].version) for n in articles],
        findings=check_written(as_numbered, request, prompt, cut_off=answer.cut_off),
    )
    return draft, [prompt.records[n - 1 - prompt.articles] for n in records]


def _for_review(request: DraftRequest, failed: list[Draft], calls: list[ModelCall]) -> DraftResult:
    """Chooses what the reviewer gets when no draft passed: the best failed draft, or else the quoted article."""
    failures = _model_failures(calls)
    with_text = [draft for draft in failed if draft["text"]]
    if not with_text:
        quoted = _quoted_draft(request) if request.hits else None
        return DraftResult(quoted, combine_reasons(failures) or Why.MODEL_WROTE_NOTHING(), calls)
    # A draft that cites nothing skips most checks, so it ranks last despite its few findings. Later drafts win ties.
    best = min(reversed(with_text), key=lambda draft: (draft["text"] == draft["cited_text"], len(draft["findings"])))
    return DraftResult(best, combine_reasons([_first_finding(best, Why.CHECK_FAILED_TWICE), *failures]), calls)


def _model_failures(calls: list[ModelCall]) -> list[Reason]:
    return [Why.MODEL_FAILED(model=call["model"], cause=call["error"]) for call in calls if call["error"]]


def _first_finding(draft: Draft, why: Why = Why.CHECK_FAILED) -> Reason | None:
    return next((why(check=one["check"], finding=one["message"]) for one in draft["findings"]), None)


def _chosen_category(answer: str, candidates: Mapping[str, str]) -> str | None:
    """Finds the chosen category. Only a bare name counts, because a sentence might name one to rule it out."""
    if answer in candidates:
        return answer
    first_line = answer.partition("\n")[0]
    parts = {_letters(part) for part in (first_line, *first_line.split(":", 1))}
    named = [name for name in candidates if _letters(name) in parts]
    return named[0] if len(named) == 1 else None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _quoted_draft(request: DraftRequest) -> Draft:
    """Builds the draft that needs no model, from the best article's own words."""
    hit = request.hits[0]
    part = relevant_part(hit, LONGEST_QUOTE_BYTES)
    heading, _, rest = part.partition("\n")
    text = rest.strip() if heading.strip() == hit.title.strip() and rest.strip() else part
    # An article's own footnote marks would read as citations.
    text = CITATION.sub(r"(\1)", text)
    if hit.url and part != hit.text.strip():
        text += f"\n\n{hit.url}"
    opening = f"{request.notice}\n\n" if request.notice else ""
    return Draft(
        text=opening + text,
        kind="quoted",
        cited_text=f"{opening}{text} [1]",
        sources=[Source(article=hit.article, version=hit.version)],
        findings=check_quoted(text, request),
    )
