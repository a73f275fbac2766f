"""Full-text search. Words are cut here rather than by Postgres, whose parser knows neither Chinese nor, in some
locales, any letter beyond ASCII."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from uuid import UUID

from sqlalchemy import ColumnElement, cast, false, func, select
from sqlalchemy.dialects.postgresql import TSQUERY, Insert
from sqlalchemy.orm import Session

from ticket_agent.base.text.words import search_words
from ticket_agent.storage.bulk import insert_packed, pack
from ticket_agent.storage.models.tickets import Ticket, TicketWords

WORDS_A_TEXT = 4000
WORDS_A_TICKET = 6000
TERMS_A_SEARCH = 32


def adding_words(*only_if: ColumnElement[bool]) -> Insert:
    """Takes `packed_words`."""
    add = insert_packed(TicketWords, ["ticket_id", "words"], *only_if)
    return add.on_conflict_do_update(
        index_elements=[TicketWords.ticket_id],
        set_={"words": TicketWords.words.concat(add.excluded.words)},
        where=func.length(TicketWords.words) < WORDS_A_TICKET,
    )


_ADD_WORDS = adding_words()


def index_texts(session: Session, texts: Iterable[tuple[UUID, str]]) -> None:
    session.connection().execute(_ADD_WORDS, packed_words(texts))


def packed_words(texts: Iterable[tuple[UUID, str]]) -> dict[str, str]:
    """One row a ticket, since a statement can change a row only once."""
    words: dict[UUID, set[str]] = defaultdict(set)
    for ticket_id, text in texts:
        if len(words[ticket_id]) < WORDS_A_TICKET:
            words[ticket_id] |= _indexed_words(text)
    return {TicketWords.__tablename__: pack([{"ticket_id": one, "words": " ".join(words[one])} for one in words])}


def matching(search: str) -> ColumnElement[bool]:
    """Tickets that hold every word, the last perhaps unfinished. `#12` finds ticket 12."""
    if number := re.fullmatch(r"#(\d{1,18})", search.strip(), re.ASCII):
        return Ticket.number == int(number[1])
    terms = list(islice(search_words(search), TERMS_A_SEARCH))
    if not terms:
        return false()
    # Each term is letters and digits only, so none can be read as an operator.
    query = " & ".join(f"'{term}'" for term in terms) + (":*" if len(terms[-1]) > 2 else "")
    return Ticket.id.in_(select(TicketWords.ticket_id).where(TicketWords.words.bool_op("@@")(cast(query, TSQUERY))))


def _indexed_words(text: str) -> set[str]:
    words: set[str] = set()
    for word in search_words(text[:200_000], singles=True):
        words.add(word)
        if len(words) == WORDS_A_TEXT:
            break
    return words
