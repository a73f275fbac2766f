"""Runs every check on a draft. Findings are returned with the most important to a reviewer first."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from ticket_agent.assistant.checks.form import check_form, check_placeholders
from ticket_agent.assistant.checks.grounding import check_contacts, check_quantities
from ticket_agent.assistant.checks.parsing import CheckContext, ParsedText, finding, parse, parse_cached, stems
from ticket_agent.assistant.checks.phrasebook import PHRASEBOOKS
from ticket_agent.assistant.checks.promises import check_canned_claims, check_promises
from ticket_agent.assistant.checks.support import check_support
from ticket_agent.assistant.drafting.citations import cited_numbers, without_citations
from ticket_agent.assistant.drafting.prompt import Prompt
from ticket_agent.assistant.drafting.request import DraftRequest
from ticket_agent.base.text.language import detect_language, language_name
from ticket_agent.storage.types import Finding

# A rewrite cannot fix a finding of these checks, so none is tried.
BEYOND_REWRITING = frozenset({"coverage"})
MOST_FINDINGS = 12
# A draft needs these words to put a look-up's fields into sentences, so they count as part of that source.
_RECORD_WORDS = "according arrive carrier due expected number package parcel records shows status"

_POINTS_AT_CITATION = re.compile(
    r"(?:\b(?:at|see|visit|according to|refer to|stated in) |根据|参见|详见) ?\[\d+\]", re.I
)


def check_written(cited_text: str, request: DraftRequest, prompt: Prompt, *, cut_off: bool) -> list[Finding]:
    return _distinct(_check_written(cited_text, request, prompt, cut_off))


def check_quoted(text: str, request: DraftRequest) -> list[Finding]:
    if not text:
        return [finding("support", "The article has no text to quote.")]
    article = parse_cached(text, request.hits[0].language)
    checks = (
        _check_language("article", article.language, request.language),
        check_placeholders(text),
        check_canned_claims(article),
        _check_not_sent(text, request),
    )
    return _distinct(chain(*checks))


def _check_written(cited_text: str, request: DraftRequest, prompt: Prompt, cut_off: bool) -> Iterator[Finding]:
    text = without_citations(cited_text)
    if cut_off:
        yield finding("cut_off", "The draft was cut off before its end.")
    from_staff = "".join(f"\n{words}" for words in (request.notice, request.instruction) if words)
    given = {
        n: parse_cached(source + from_staff, request.hits[n - 1].language)
        for n, source in enumerate(prompt.sources[: prompt.articles], 1)
    }
    # If the question or the draft is too short to show its language, assume the language of the best article.
    usual = given[1].language if given else "en"
    expected, language = request.language or usual, detect_language(text) or usual
    records = dict(enumerate(prompt.records, prompt.articles + 1))
    given |= {n: _parse_record(prompt.sources[n - 1] + from_staff, language) for n in records}
    yield from _check_language("draft", language, expected)
    cited = cited_numbers(cited_text)
    if not cited:
        yield finding("citation", "The draft cites no article.")
    for number in cited:
        if number not in given:
            yield finding("citation", f"The draft cites source {number}, which does not exist.")
    if pointer := _POINTS_AT_CITATION.search(cited_text):
        yield finding("citation", f"“{pointer[0]}” makes no sense to a customer, who does not see citations.")

    sources = {number: given[number] for number in cited if number in given}
    guidance, cited_records = parse_cached(request.guidance, None), [records[n] for n in cited if n in records]
    context = CheckContext(parse(cited_text, language), sources, prompt.customer, guidance, cited_records)
    yield from check_promises(context)
    yield from check_contacts(context)
    if language in PHRASEBOOKS:
        yield from check_quantities(context)
    yield from check_form(text, context)
    if language not in PHRASEBOOKS:
        yield finding("coverage", f"The checks cannot read {language_name(language)}, so a person must.")
    elif sources:
        yield from check_support(context)
    yield from _check_not_sent(text, request)
    if prompt.question_was_cut:
        yield finding("coverage", "The customer's message is so long that the model read only its start and end.")


def _parse_record(text: str, draft_language: str) -> ParsedText:
    """Parses a look-up or past action, as English unless it is detected to be in the draft's language.

    Field names and codes mislead language detection, and the checks are weaker on what they take for a translation.
    """
    language = draft_language if draft_language != "en" and detect_language(text) == draft_language else "en"
    parsed = parse(text, language)
    return replace(parsed, stems=parsed.stems | stems(_RECORD_WORDS, language))


def _check_language(what: str, language: str, expected: str) -> Iterator[Finding]:
    if expected and language != expected:
        found, needed = language_name(language), language_name(expected)
        yield finding("language", f"The {what} is in {found}, but the customer needs {needed}.")


def _check_not_sent(text: str, request: DraftRequest) -> Iterator[Finding]:
    if any(author == "support" and sent.strip() == text for author, sent in request.conversation):
        yield finding("repetition", "The customer was already sent this answer, and wrote again.")


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({one["message"]: one for one in findings}.values())[:MOST_FINDINGS]
