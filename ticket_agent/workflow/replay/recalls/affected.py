"""Finding the customers who were told what a wrong version of an article said."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from itertools import combinations
from typing import Literal
from uuid import UUID

from sqlalchemy import ColumnElement, SQLColumnExpression, cast, false, func, literal, literal_column, or_, select
from sqlalchemy.dialects.postgresql import JSONB, TSQUERY
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.base.text.words import search_words
from ticket_agent.knowledge.articles import IS_CURRENT
from ticket_agent.storage.bulk import among
from ticket_agent.storage.models.articles import ArticleHead, ArticleVersion
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import Fork, Recall
from ticket_agent.storage.models.tickets import IS_TEST, Message, Ticket, TicketWords, name_of
from ticket_agent.storage.types import Draft
from ticket_agent.workflow.replay.recalls.mistakes import Change, Comparison, Mistake, SentenceMatch
from ticket_agent.workflow.replay.recalls.states import STATE, UNSENT
from ticket_agent.workflow.replay.sent_replies import STAFF_MESSAGE, SentReply, sent_replies

Exposure = Literal["repeats", "unclear", "similar", "corrected", "clear"]
# The words for how far a reply passed the mistake on, from the most to the least.
EXPOSURES: dict[Exposure, str] = {
    "repeats": "Says it",
    "unclear": "Drafted from it, and may say it",
    "similar": "Staff wrote something similar",
    "corrected": "Put right already",
    "clear": "Does not say it",
}
# Replies that cite no article are searched for this many of the wrong sentences.
MOST_SEARCHED = 100


@dataclass(frozen=True)
class AffectedReply:
    """The reply on a ticket that passed the mistake on most clearly. A ticket gets only one correction."""

    ticket_id: UUID
    number: int
    revision: int
    customer_name: str
    reply: SentReply
    # The checkpoint from which the correction is drafted.
    checkpoint_id: str
    exposure: Exposure
    # The reply's sentence that the exposure rests on, if there is one.
    excerpt: str

    @property
    def is_misled(self) -> bool:
        return self.exposure in ("repeats", "unclear")


@dataclass(frozen=True)
class RecallScope:
    wrong: ArticleVersion
    current: ArticleVersion
    mistake: Mistake
    # Every version that holds the mistake, oldest first.
    versions: list[ArticleVersion]

    @property
    def numbers(self) -> list[int]:
        return [version.version for version in self.versions]


def cites(draft: SQLColumnExpression[Draft | None], article: str, versions: Collection[int]) -> ColumnElement[bool]:
    sources = draft.op("->")(literal_column("'sources'"))
    return or_(
        false(), *(sources.bool_op("@>")(literal([{"article": article, "version": n}], JSONB)) for n in versions)
    )


def mistake_between(wrong: ArticleVersion, current: ArticleVersion) -> Mistake:
    return Mistake(wrong.text, current.text if current.status == "published" else "")


def scope_of(session: Session, article: str, version: int) -> RecallScope:
    query = select(ArticleVersion).filter_by(article_id=article).order_by(ArticleVersion.version)
    history = session.scalars(query).all()
    wrong = next((one for one in history if one.version == version), None)
    if wrong is None:
        raise NotFound(f"There is no version {version} of the article {article[:200]!r}.")
    mistake = mistake_between(wrong, history[-1])
    versions = [
        one
        for one in history
        if one is wrong or (one is not history[-1] and (one.text == wrong.text or _quoted(mistake.compare(one.text))))
    ]
    return RecallScope(wrong, history[-1], mistake, versions)


def find_affected(session: Session, scope: RecallScope) -> list[AffectedReply]:
    """The replies that may have passed the mistake on, by ticket number, except those of an earlier recall."""
    citing = select(OutboxItem.ticket_id).where(_cites_mistake(scope))
    ids = {one for one in session.scalars(citing) if one} | _tickets_where_staff_repeat(session, scope)
    owed, recalled_at = _earlier_recalls(session, scope)
    ids -= owed
    sent = sent_replies(session, ids)
    listed = select(Ticket.id, Ticket.number, Ticket.revision, Ticket.customer, Ticket.checkpoint_id)
    # A ticket that never went through the graph, such as imported mail, has nothing to draft a correction from.
    listed = listed.where(among(Ticket.id, ids), Ticket.checkpoint_id.is_not(None), ~IS_TEST).order_by(Ticket.number)
    judge = _Judge(session, scope)
    found = []
    for ticket in session.connection().execute(listed).all():
        replies = [
            one for one in sent[ticket.id] if ticket.id not in recalled_at or one.created_at > recalled_at[ticket.id]
        ]
        if judged := judge.worst_reply(replies):
            reply, exposure, excerpt = judged
            on_ticket = ticket.id, ticket.number, ticket.revision, name_of(ticket.customer)
            found.append(
                AffectedReply(*on_ticket, reply, reply.checkpoint_id or ticket.checkpoint_id, exposure, excerpt)
            )
    return found


def count_citing(session: Session, scope: RecallScope) -> int:
    """Counts the tickets that cite the mistake and are in no recall yet. It reads no reply, so it is quick."""
    recalled = select(Fork.ticket_id).join(Recall).where(_same_mistake(scope), Fork.ticket_id == OutboxItem.ticket_id)
    citing = select(func.count(OutboxItem.ticket_id.distinct())).where(_cites_mistake(scope), ~recalled.exists())
    return session.execute(citing).scalar_one() if scope.mistake.exists else 0


def _cites_mistake(scope: RecallScope) -> ColumnElement[bool]:
    return cites(OutboxItem.draft, scope.wrong.article_id, scope.numbers) & OutboxItem.may_have_left


def _same_mistake(scope: RecallScope) -> ColumnElement[bool]:
    """Selects the recalls that were started after this mistake was corrected, and so have dealt with it."""
    corrected = (Recall.article_id == scope.wrong.article_id) & (Recall.corrected_version > scope.numbers[-1])
    overlaps: ColumnElement[bool] = Recall.wrong_versions.overlap(scope.numbers)
    return corrected & overlaps


class _Judge:
    def __init__(self, session: Session, scope: RecallScope) -> None:
        self._scope = scope
        self._wrong_sources = [{"article": scope.wrong.article_id, "version": number} for number in scope.numbers]
        self._compare = cache(scope.mistake.compare)
        self._is_still_published = cache(partial(_is_still_published, session))

    def worst_reply(self, replies: Sequence[SentReply]) -> tuple[SentReply, Exposure, str] | None:
        """Of one ticket's replies, the latest with the highest exposure, together with that and its excerpt."""
        found: tuple[SentReply, Exposure, str] | None = None
        uncorrected: set[Change] = set()
        for reply in replies:
            comparison = self._compare(reply.text)
            if found and uncorrected and uncorrected <= comparison.corrected:
                found = found[0], "corrected", found[2]
            uncorrected -= comparison.corrected
            exposure, excerpt = self._exposure(reply, comparison)
            if exposure in ("repeats", "unclear"):
                uncorrected |= comparison.wrong.keys() or set(self._scope.mistake.changes)
            if exposure and (found is None or list(EXPOSURES).index(exposure) <= list(EXPOSURES).index(found[1])):
                found = reply, exposure, excerpt
        return found

    def _exposure(self, reply: SentReply, comparison: Comparison) -> tuple[Exposure | None, str]:
        mistake, matches = self._scope.mistake, list(comparison.wrong.values())
        if not any(source in self._wrong_sources for source in reply.sources):
            if not (reply.by_hand and matches and reply.created_at >= self._scope.versions[0].created_at):
                return None, ""
            sure = [match for match in _quoted(comparison) if not self._is_still_published(match.change.wrong.text)]
            return "repeats" if sure else "similar", (sure or matches)[0].sentence
        if matches:
            return "repeats", matches[0].sentence
        # Until the article is corrected, nothing shows which part of it is wrong.
        if self._scope.wrong is self._scope.current:
            return "unclear", ""
        if comparison.corrected and reply.by_hand:
            return "corrected", ""
        # A person chose these words, and may have known better. The assistant had only the wrong article to go by.
        if reply.by_hand:
            return "similar" if comparison.touching else "clear", comparison.touching
        may_say_it = comparison.touching or comparison.corrected or not comparison.traced or not mistake.changes
        return "unclear" if mistake.exists and may_say_it else "clear", comparison.touching


def _is_still_published(session: Session, sentence: str) -> bool:
    """Whether a published article still has the sentence, in which case staff may have been quoting that article."""
    published = select(ArticleHead.id).join(ArticleVersion, IS_CURRENT).where(ArticleVersion.status == "published")
    holding = published.where(ArticleVersion.text.contains(sentence, autoescape=True))
    return session.scalar(holding.limit(1)) is not None


def _quoted(comparison: Comparison) -> list[SentenceMatch]:
    return [match for match in comparison.wrong.values() if match.how == "quotes"]


def _tickets_where_staff_repeat(session: Session, scope: RecallScope) -> set[UUID]:
    """Finds staff replies that repeat the mistake without citing it. The full-text index narrows them down first."""
    query = " | ".join(filter(None, map(_search_query, scope.mistake.changes[:MOST_SEARCHED])))
    if not query:
        return set()
    matching = select(TicketWords.ticket_id).where(TicketWords.words.bool_op("@@")(cast(query, TSQUERY)))
    written = select(Message.ticket_id, Message.text).where(
        STAFF_MESSAGE, Message.ticket_id.in_(matching), Message.created_at >= scope.versions[0].created_at
    )
    return {ticket_id for ticket_id, text in session.connection().execute(written) if scope.mistake.compare(text).wrong}


def _search_query(change: Change) -> str:
    """A tsquery for a wrong figure together with one of the sentence's longest words, or else for three such words."""
    # Only letters and digits reach the query, so an article cannot put an operator into it.
    alphabetic = set(filter(str.isalpha, search_words(change.wrong.text)))
    words = sorted(alphabetic, key=lambda word: (-len(word), word))
    longest = [f"'{word[:5]}':*" if len(word) > 4 else f"'{word}'" for word in words[:5]]
    if not longest:
        return ""
    if change.right and change.wrong_figures:
        figures = (" & ".join(f"'{part}'" for part in search_words(figure)) for figure in sorted(change.wrong_figures))
        return f"({' | '.join(figures)}) & ({' | '.join(longest)})"
    return " | ".join(" & ".join(some) for some in combinations(longest, min(len(longest), 3)))


def _earlier_recalls(session: Session, scope: RecallScope) -> tuple[set[UUID], dict[UUID, datetime]]:
    """The tickets that already have a correction coming, and when each ticket was last recalled for this mistake."""
    same = _same_mistake(scope)
    query = select(Fork.ticket_id, STATE.in_((*UNSENT, "sending")), same, Recall.created_at).select_from(Fork)
    query = query.join(Recall).join(Ticket).where(Recall.article_id == scope.wrong.article_id).order_by(Recall.id)
    rows = session.connection().execute(query).all()
    return {row[0] for row in rows if row[1]}, {row[0]: row.created_at for row in rows if row[2]}
