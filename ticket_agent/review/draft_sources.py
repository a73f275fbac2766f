"""What a draft was written from, as its reviewer sees it: articles, and the customer's past messages."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.memory.other_tickets import forget_messages
from ticket_agent.base.errors import NotFound
from ticket_agent.base.reasons import Reason
from ticket_agent.base.text.words import SENTENCE_END, search_words, split_sentences
from ticket_agent.knowledge.articles import article_states, read_versions, why_outdated
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.articles import ArticleVersion
from ticket_agent.storage.models.memory import Memory
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.types import Source
from ticket_agent.tickets.queries import find_ticket

# A sentence supports a claim if it has more than this share of the claim's words.
LEAST_SHARED = 0.3
# An article with more sentences than this shows only the marked sentences and their neighbours.
SHOWN_WHOLE = 14


@dataclass(frozen=True)
class HighlightedArticle:
    article: ArticleVersion
    # The text in pieces, each with whether it is marked.
    pieces: list[tuple[str, bool]]
    cited: bool
    outdated: Reason | None


def highlight_articles(session: Session, ticket: Ticket, question: str) -> list[HighlightedArticle]:
    """The articles that the draft cites, then the search's other matches, with the relevant sentences marked."""
    draft = ticket.draft
    cited = [(source["article"], source["version"]) for source in draft["sources"]] if draft else []
    found = [(match["article"], match["version"]) for match in ticket.matches or []]
    current = article_states(session, [article for article, _ in cited])
    articles = []
    for article in read_versions(session, list(dict.fromkeys(cited + found))):
        is_cited = (article.article_id, article.version) in cited
        # A quoted draft is the article itself, so mark the sentences that answer the question instead.
        claims = SENTENCE_END.split(draft["text"]) if draft and is_cited and draft["kind"] != "quoted" else None
        pieces = _marked(article.text, claims[:50], LEAST_SHARED) if claims else _marked(article.text, [question], 0)
        source = Source(article=article.article_id, version=article.version)
        outdated = why_outdated(source, current[article.article_id]) if is_cited else None
        articles.append(HighlightedArticle(article, pieces, is_cited, outdated))
    return articles


def _supporting(sentences: list[str], claims: list[str], least_shared: float) -> set[int]:
    """For each claim, the index of the sentence that shares most of its words, if it shares enough."""
    vocabularies = [_stems(sentence) for sentence in sentences]
    places = set()
    for claim in filter(None, map(_stems, claims)):
        shared, place = max(((len(claim & stems), -place) for place, stems in enumerate(vocabularies)), default=(0, 0))
        if shared > least_shared * len(claim) and (shared > 1 or not least_shared):
            places.add(-place)
    return places


def _marked(text: str, claims: list[str], least_shared: float) -> list[tuple[str, bool]]:
    sentences = split_sentences(text)
    marked = _supporting(sentences, claims, least_shared)
    near = {place + step for place in marked or {0} for step in (-1, 0, 1)}
    pieces: list[tuple[str, bool]] = []
    for place, sentence in enumerate(sentences):
        if len(sentences) <= SHOWN_WHOLE or place in near:
            pieces.append((sentence, place in marked))
        elif not pieces or pieces[-1][0] != " … ":
            pieces.append((" … ", False))
    return pieces


def _stems(text: str) -> set[str]:
    """Cuts words to five letters, as a rough stem for any language. Short Latin words are mostly grammar."""
    return {word[:5] for word in search_words(text[:8000]) if len(word) > 3 or not word.isascii() or word.isdigit()}


def remembered_messages(session: Session, ticket: Ticket, ids: Collection[int]) -> list[Row[*tuple[object, ...]]]:
    query = (
        select(Message.id, Message.ticket_id, Ticket.number, Message.author, Message.created_at, Memory.gist)
        .select_from(Memory)
        .join(Message)
        .join(Ticket)
        .where(Memory.message_id.in_(ids), ~Memory.forgotten, Ticket.customer_key == ticket.customer_key)
    )
    return list(session.execute(query.order_by(Message.created_at, Message.id))) if ids else []


def forget_past_message(session: Session, actor: Actor, ticket_id: UUID, message_id: int) -> None:
    """Keeps one of this customer's messages out of every other ticket's drafts. It stays on its own ticket."""
    actor.require("reviewer")
    ticket = find_ticket(session, ticket_id)
    its_ticket = select(Ticket.number).join(Message).where(Message.id == message_id)
    number = session.scalar(its_ticket.where(Ticket.customer_key == ticket.customer_key))
    if number is None:
        raise NotFound("This customer has no such message.")
    forget_messages(session, Message.id == message_id)
    audit.record(session, "forgotten", actor=actor.name, ticket_id=ticket.id, number=number)
