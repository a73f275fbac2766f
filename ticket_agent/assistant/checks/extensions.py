"""Runs the checks that extensions add. Such a check can hold a draft for review, and can never release one."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice

from sqlalchemy.orm import Session

from ticket_agent.assistant.drafting.request import DraftRequest, DraftResult
from ticket_agent.base.errors import Conflict, NotFound
from ticket_agent.base.extensions import ExtensionFailed, Extensions, call_extension, load_extensions, one_line
from ticket_agent.base.reasons import Why, combine_reasons
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.installation import Installation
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


def require_installed_checks(database: Database) -> None:
    """Each process calls this at its start, so that a worker on another host knows which checks it lacks."""
    if installed := check_extensions().names:
        with database.transaction() as session:
            row = session.get_one(Installation, 1, with_for_update=True)
            if added := [name for name in installed if name not in row.required_checks]:
                row.required_checks = [*row.required_checks, *added]
                announce_change(session)


def forget_check(session: Session, actor: Actor, name: str) -> None:
    actor.require("admin")
    row = session.get_one(Installation, 1, with_for_update=True)
    if name not in row.required_checks:
        raise NotFound(f"No check called {name} is required. Required: {', '.join(row.required_checks) or 'none'}.")
    if name in check_extensions().names:
        raise Conflict(f"The check {name} is still installed. Uninstall it on every host first.")
    row.required_checks = [other for other in row.required_checks if other != name]
    audit.record(session, "check_forgotten", actor=actor.name, name=name)
    announce_change(session)


def missing_checks(required: Iterable[str]) -> dict[str, str]:
    """The checks that this process cannot run, each with the cause."""
    checks, cause = check_extensions(), "is not installed for this worker (see `ticket-agent doctor`)"
    absent = {name: cause for name in required if name not in checks.loaded}
    return absent | {failure.name: "failed to load" for failure in checks.failures}


async def apply_extension_checks(
    result: DraftResult, request: DraftRequest, customer_text: str, category: str | None, missing: Mapping[str, str]
) -> DraftResult:
    """Add what the installed checks find to the draft, and to its reason for review. A missing check holds it too."""
    checks, draft = check_extensions(), result.draft
    if not (checks.loaded or missing) or draft is None or not draft["text"]:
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
        *(_not_checked(name, cause) for name, cause in missing.items()),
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
