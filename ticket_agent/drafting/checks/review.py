"""Runs every check on a draft."""

from ticket_agent.drafting.citations import cited_numbers
from ticket_agent.drafting.draft import Brief, Finding
from ticket_agent.drafting.prompt import Prompt

BEYOND_REWRITING = frozenset({"coverage"})


def check_written(cited_text: str, brief: Brief, prompt: Prompt, *, cut_off: bool) -> list[Finding]:
    findings = []
    if cut_off:
        findings.append(Finding(check="cut_off", message="The draft was cut off.", words=""))
    cited = cited_numbers(cited_text)
    if not cited or not all(1 <= number <= len(prompt.sources) for number in cited):
        findings.append(Finding(check="citation", message="The draft cites no source that it was given.", words=""))
    return findings


def check_quoted(text: str, brief: Brief) -> list[Finding]:
    if brief.language and brief.hits[0].language not in (None, brief.language):
        return [Finding(check="language", message="The article is not in the customer's language.", words="")]
    return []
