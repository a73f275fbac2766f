"""What customers keep asking that no article answers well, and an article to start from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session, aliased

from ticket_agent.autonomy.models import Review
from ticket_agent.autonomy.verdicts import without_courtesies
from ticket_agent.errors import NotFound
from ticket_agent.text.masking import mask
from ticket_agent.tickets.models import Ticket
from ticket_agent.tickets.search import words_of

IS_GAP = (Review.unanswerable | Review.verdict.in_(("edited", "rewritten"))) & ~Review.covered & ~Ticket.spam
REMOVED = "[removed]"
_STREETS = "street|st|road|rd|avenue|ave|lane|drive|court|boulevard"
_PERSONAL = re.compile(
    "|".join(
        [
            r"[\w.+-]{1,64}@[\w.-]{1,255}\w",  # an e-mail address
            r"https?://[^\s/]+/\S*[^\s.,)]",  # a link beyond a home page, which may lead to an order
            rf"\b\d{{1,5}} (?:[\w'.-]+ ){{1,3}}(?i:{_STREETS})\b[^.\n]{{0,60}}",
            r"\b[\w-]{2,30}(?:straße|strasse|str\.|weg|gasse|platz|straat) ?\d{1,4}\w?",
            r"[\u4e00-\u9fff]{2,15}(?:[路街道巷]|小区)\d{1,5}[号栋幢][\d号栋幢单元室楼层-]{0,20}",
            r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] \d[A-Z]\d\b",  # British and Canadian postcodes
            r"\b\d{1,4}[./-]\d{1,2}[./-]\d{2,4}\b",  # a date
            r"\+?\(?\d[\d ()-]{6,20}\d",  # a telephone or account number
            r"#?(?<![A-Za-z0-9])(?=[A-Za-z0-9-]{0,30}\d{4})[A-Za-z0-9][A-Za-z0-9-]{4,30}",  # an order number
        ]
    )
)


@dataclass(frozen=True)
class Gap:
    id: int
    question: str
    tickets: int
    # How many of them staff have answered.
    answers: int


def list_gaps(session: Session, limit: int = 10) -> list[Gap]:
    """Largest first."""
    sizes = (
        select(Review.gap, func.count().label("tickets"), func.count(Review.answer).label("answers"))
        .join(Ticket)
        .where(IS_GAP, Review.gap.is_not(None))
        .group_by(Review.gap)
        .order_by(func.count().desc(), Review.gap.desc())
        .limit(limit)
        .subquery()
    )
    query = select(Review.id, Review.question, sizes.c.tickets, sizes.c.answers).join(sizes, sizes.c.gap == Review.id)
    return [Gap(*row) for row in session.execute(query.order_by(sizes.c.tickets.desc(), Review.id.desc()))]


def members_of(session: Session, gap: int) -> list[tuple[Review, Ticket]]:
    """The most typical first."""
    query = (
        select(Review, Ticket)
        .join(Ticket)
        .where(IS_GAP, _beside(gap))
        .order_by(Review.id != Review.gap, Review.id.desc())
    )
    if members := [(review, ticket) for review, ticket in session.execute(query.limit(50))]:
        return members
    raise NotFound("This gap has been covered by an article.")


def propose_article(members: Sequence[tuple[Review, Ticket]]) -> dict[str, str | None]:
    """From the staff reply that has most in common with the others. It is stored only if staff save it."""
    answers = [impersonal(review.answer, ticket) for review, ticket in members if review.answer]
    vocabularies = [set(words_of(answer)) for answer in answers]
    agreement = [sum(len(own & other) / (len(own | other) or 1) for other in vocabularies) for own in vocabularies]
    review, ticket = members[0]
    question = " ".join(impersonal(review.question, ticket).split())
    asked = re.search(r"[^.!?。！？]{8,150}[?？]", question)
    return {
        "title": (asked[0] if asked else question[:100]).strip(),
        "text": answers[agreement.index(max(agreement))] if answers else "",
        "category": review.category,
    }


def impersonal(text: str, ticket: Ticket) -> str:
    """Removes what can be recognised. A third person's name cannot be, so staff must read the result."""
    text = _PERSONAL.sub(REMOVED, mask(without_courtesies(text[:10_000])))
    customer = ticket.customer
    in_address = re.findall(r"[^\W\d_]{3,}", customer.get("email", "").partition("@")[0])
    # As names are written, so that Will May leaves "will arrive" alone.
    names = {part.capitalize() if part.islower() else part for part in (*customer.get("name", "").split(), *in_address)}
    for part in sorted({*names, customer.get("id", "")}, key=len, reverse=True):
        if len(part) > 1:
            text = re.sub(rf"(?<![A-Za-z0-9\[]){re.escape(part)}(?![A-Za-z0-9])", REMOVED, text)
    return text


def mark_covered(session: Session, gap: int) -> None:
    session.execute(update(Review).where(_beside(gap)).values(covered=True))


def _beside(review: int) -> ColumnElement[bool]:
    """A gap is named after its most typical ticket, which may change while its page is open."""
    named = aliased(Review)
    return Review.gap == select(named.gap).where(named.id == review).scalar_subquery()
