"""Runs the checks that extensions add. Such a check can hold a draft for review, and can never release one."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice

from ticket_agent.assistant.drafting.request import DraftRequest, DraftResult
from ticket_agent.base.extensions import ExtensionFailed, Extensions, call_extension, load_extensions, one_line
from ticket_agent.base.reasons import Why, combine_reasons
from ticket_agent.storage.types import Finding

MOST_FINDINGS_PER_CHECK = 12


@dataclass(frozen=True)
class CitedSource:
    """An article or a look-up's result that a draft cites. Only an article has an `article_id`."""

    title: str
    text: str
    article_id: str | None = None


@dataclass(frozen=True)
class DraftToCheck:
    """What a check is given: the reply as it would be sent, and what it answers."""

    text: str
    # The customer's messages that have no answer yet.
    customer_text: str
    # The customer's language, such as "en". It is empty if their message is too short to tell.
    language: str
    category: str | None
    sources: tuple[CitedSource, ...]


@dataclass(frozen=True)
class CheckFinding:
    """Why a person must read the draft. The console points the reviewer to `words`, a part of the draft's text."""

    message: str
    words: str = ""


@dataclass(frozen=True)
class Check:
    """A test of each draft, for the entry point group `ticket_agent.checks`. `run` is called in a thread."""

    run: Callable[[DraftToCheck], Iterable[CheckFinding] | None]
    timeout: float = 5
    # Change this when the check begins to pass drafts that it held, so that autonomy must be earned again.
    version: str = "1"


@cache
def check_extensions() -> Extensions[Check]:
    return load_extensions("ticket_agent.checks", Check)


def check_versions() -> list[tuple[str, str]]:
    return [(name, check.version) for name, check in check_extensions().loaded.items()]


async def apply_extension_checks(
    result: DraftResult, request: DraftRequest, customer_text: str, category: str | None
) -> DraftResult:
    """Add what the installed checks find to the draft, and to its reason for review."""
    checks, draft = check_extensions(), result.draft
    if not (checks.loaded or checks.failures) or draft is None or not draft["text"]:
        return result
    hits = {hit.article: hit for hit in request.hits}
    articles = [hits[source["article"]] for source in draft["sources"]]
    sources = (
        *(CitedSource(hit.title, hit.text, hit.article) for hit in articles),
        *(CitedSource(record.title, record.text) for record in result.cited_records),
    )
    view = DraftToCheck(draft["text"], customer_text, request.language, category, sources)
    findings = [
        *chain(*await asyncio.gather(*(_run(name, check, view) for name, check in checks.loaded.items()))),
        *(_not_checked(failure.name, "failed to load") for failure in checks.failures),
    ]
    if not findings:
        return result
    reason = Why.CHECK_FAILED(check=findings[0]["check"], finding=findings[0]["message"])
    held = draft.copy()
    held["findings"] = [*draft["findings"], *findings]
    return replace(result, draft=held, failure=combine_reasons([result.failure, reason]))


async def _run(name: str, check: Check, draft: DraftToCheck) -> list[Finding]:
    try:
        return await call_extension(f"check {name}", partial(_collect, name, check, draft), check.timeout)
    except ExtensionFailed as failure:
        return [_not_checked(name, str(failure))]


def _collect(name: str, check: Check, draft: DraftToCheck) -> list[Finding]:
    """Call the check and read its result, which for a generator is when its code runs."""
    result = check.run(draft)
    # Only None means "no findings". A check that returns False probably means to hold the draft.
    found = [] if result is None else list(islice(result, MOST_FINDINGS_PER_CHECK))
    if isinstance(result, str) or not all(isinstance(one, CheckFinding) and one.message.strip() for one in found):
        raise TypeError("A check must return None or CheckFindings, each with a message.")
    return [_finding(name, one.message, one.words if one.words in draft.text else "") for one in found]


def _not_checked(name: str, cause: str) -> Finding:
    return _finding(name, f"The check {name} {cause}, so a person must read this draft.")


def _finding(name: str, message: str, words: str = "") -> Finding:
    # The prefix keeps an extension's name apart from those of the built-in checks.
    return Finding(check=f"extension:{name}", message=one_line(message), words=words)
