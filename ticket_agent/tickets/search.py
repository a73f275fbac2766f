"""Full-text search of tickets.

Words are split here because Postgres's parser handles neither Chinese nor, in some locales, non-ASCII letters.
"""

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

WORDS_PER_TEXT = 4000
WORDS_PER_TICKET = 6000
TERMS_PER_SEARCH = 32


def adding_words(*only_if: ColumnElement[bool]) -> Insert:
    """The statement that adds words to the index. Execute it with the result of `packed_words`."""
    add = insert_packed(TicketWords, ["ticket_id", "words"], *only_if)
    return add.on_conflict_do_update(
        index_elements=[TicketWords.ticket_id],
        set_={"words": TicketWords.words.concat(add.excluded.words)},
        where=func.length(TicketWords.words) < WORDS_PER_TICKET,
    )


_ADD_WORDS = adding_words()


def index_texts(session: Session, texts: Iterable[tuple[UUID, str]]) -> None:
    session.connection().execute(_ADD_WORDS, packed_words(texts))


def packed_words(texts: Iterable[tuple[UUID, str]]) -> dict[str, str]:
    """Merges each ticket's texts into one row, because an upsert cannot change a row twice."""
    words: dict[UUID, set[str]] = defaultdict(set)
    for ticket_id, text in texts:
        if len(words[ticket_id]) < WORDS_PER_TICKET:
            words[ticket_id] |= _indexed_words(text)
    return {TicketWords.__tablename__: pack([{"ticket_id": one, "words": " ".join(words[one])} for one in words])}


def matching(search: str) -> ColumnElement[bool]:
    """Selects tickets that hold every word, the last perhaps as a prefix. `#12` finds ticket 12."""
    if number := re.fullmatch(r"#(\d{1,18})", search.strip(), re.ASCII):
        return Ticket.number == int(number[1])
    terms = list(islice(search_words(search), TERMS_PER_SEARCH))
    if not terms:
        return false()
    # Each term is letters and digits only, so none can be read as an operator.
    query = " & ".join(f"'{term}'" for term in terms) + (":*" if len(terms[-1]) > 2 else "")
    return Ticket.id.in_(select(TicketWords.ticket_id).where(TicketWords.words.bool_op("@@")(cast(query, TSQUERY))))


def _indexed_words(text: str) -> set[str]:
    words: set[str] = set()
    for word in search_words(text[:200_000], singles=True):
        words.add(word)
        if len(words) == WORDS_PER_TEXT:
            break
    return words
