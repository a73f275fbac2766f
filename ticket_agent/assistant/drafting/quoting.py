"""The draft that needs no model: the best article's own words."""

from ticket_agent.assistant.checks.checker import check_quoted
from ticket_agent.assistant.drafting.citations import CITATION
from ticket_agent.assistant.drafting.excerpts import relevant_part
from ticket_agent.assistant.drafting.request import DraftRequest
from ticket_agent.storage.values.drafts import Draft, Source

# In bytes: about 400 English words.
LONGEST_QUOTE = 2500


def quote(brief: DraftRequest) -> Draft:
    hit = brief.hits[0]
    part = relevant_part(hit, LONGEST_QUOTE)
    heading, _, rest = part.partition("\n")
    text = rest.strip() if heading.strip() == hit.title.strip() and rest.strip() else part
    # An article's own footnote marks would read as citations.
    text = CITATION.sub(r"(\1)", text)
    if hit.url and part != hit.text.strip():
        text += f"\n\n{hit.url}"
    opening = f"{brief.notice}\n\n" if brief.notice else ""
    return Draft(
        text=opening + text,
        kind="quoted",
        cited_text=f"{opening}{text} [1]",
        sources=[Source(article=hit.article, version=hit.version)],
        findings=check_quoted(text, brief),
    )
