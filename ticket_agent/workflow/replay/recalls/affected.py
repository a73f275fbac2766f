"""Finding the customers who were told what a wrong version of an article said."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    Row,
    SQLColumnExpression,
    and_,
    cast,
    false,
    func,
    literal,
    literal_column,
    or_,
    select,
)
from sqlalchemy.dialects.postgresql import JSONB, TSQUERY
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.base.text.words import search_words
from ticket_agent.knowledge.articles import IS_CURRENT
from ticket_agent.storage.models.articles import ArticleHead, ArticleVersion
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import Fork, Recall
from ticket_agent.storage.models.tickets import IS_TEST, Message, Ticket, TicketWords, name_of
from ticket_agent.storage.types.drafts import Draft
from ticket_agent.workflow.replay.recalls.correction_states import STATE, UNSENT
from ticket_agent.workflow.replay.recalls.mistakes import Comparison, Mistake, SentenceMatch, WrongSentence
from ticket_agent.workflow.replay.sent_replies import STAFF_MESSAGE, SentReply, one_of, sent_replies

Exposure = Literal["repeats", "unclear", "similar", "corrected", "clear"]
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
    """A ticket's latest reply that bears on the mistake. However often it was said, it gets one correction."""

    ticket_id: UUID
    number: int
    revision: int
    customer_name: str
    subject: str
    reply: SentReply
    # Where the correction is drafted from.
    checkpoint_id: str
    finding: Exposure
    # The reply's sentence that the finding rests on, if there is one.
    excerpt: str

    @property
    def is_misled(self) -> bool:
        return self.finding in ("repeats", "unclear")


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
    history = session.scalars(
        select(ArticleVersion).filter_by(article_id=article).order_by(ArticleVersion.version)
    ).all()
    wrong = next((one for one in history if one.version == version), None)
    if wrong is None:
        raise NotFound(f"There is no version {version} of the article {article[:200]!r}.")
    mistake = mistake_between(wrong, history[-1])
    versions = [
        one
        for one in history
        if one is wrong or (one is not history[-1] and (one.text == wrong.text or _quoted(mistake.read(one.text))))
    ]
    return RecallScope(wrong, history[-1], mistake, versions)


def find_affected(session: Session, scope: RecallScope) -> list[AffectedReply]:
    """By ticket number, without those that an earlier recall has dealt with."""
    citing = select(OutboxItem.ticket_id).where(_cites_mistake(scope))
    ids = {one for one in session.scalars(citing) if one} | _tickets_where_staff_echo(session, scope)
    owed, known_at = _earlier_recalls(session, scope)
    ids -= owed
    sent = sent_replies(session, ids)
    listed = select(Ticket.id, Ticket.number, Ticket.revision, Ticket.customer, Ticket.subject, Ticket.checkpoint_id)
    # A ticket that never went through the graph, such as imported mail, has nothing to draft a correction from.
    listed = listed.where(one_of(Ticket.id, ids), Ticket.checkpoint_id.is_not(None), ~IS_TEST).order_by(Ticket.number)
    judge = _Judge(session, scope)
    found = []
    for ticket in session.connection().execute(listed).all():
        replies = [one for one in sent[ticket.id] if ticket.id not in known_at or one.created_at > known_at[ticket.id]]
        if affected := judge.affected(ticket, replies):
            found.append(affected)
    return found


def count_citing(session: Session, scope: RecallScope) -> int:
    """The tickets whose replies cite the mistake, and that no recall has seen. It reads no reply, so it is quick."""
    recalled = select(Fork.ticket_id).join(Recall).where(_same_mistake(scope), Fork.ticket_id == OutboxItem.ticket_id)
    citing = select(func.count(OutboxItem.ticket_id.distinct())).where(_cites_mistake(scope), ~recalled.exists())
    return session.execute(citing).scalar_one() if scope.mistake.exists else 0


def _cites_mistake(scope: RecallScope) -> ColumnElement[bool]:
    return cites(OutboxItem.draft, scope.wrong.article_id, scope.numbers) & OutboxItem.may_have_left


def _same_mistake(scope: RecallScope) -> ColumnElement[bool]:
    """For recalls that were started once this mistake had been corrected, and so have dealt with it."""
    corrected = (Recall.article_id == scope.wrong.article_id) & (Recall.corrected_version > scope.numbers[-1])
    return and_(corrected, Recall.wrong_versions.overlap(scope.numbers))


class _Judge:
    def __init__(self, session: Session, scope: RecallScope) -> None:
        self._session, self._scope = session, scope
        self._wrong_sources = [{"article": scope.wrong.article_id, "version": number} for number in scope.numbers]
        self._readings: dict[str, Comparison] = {}
        self._true_elsewhere: dict[WrongSentence, bool] = {}

    def affected(self, ticket: Row[*tuple[Any, ...]], replies: Sequence[SentReply]) -> AffectedReply | None:
        found: tuple[SentReply, Exposure, str] | None = None
        uncorrected: set[WrongSentence] = set()
        for reply in replies:
            if reply.text not in self._readings:
                self._readings[reply.text] = self._scope.mistake.read(reply.text)
            reading = self._readings[reply.text]
            if found and uncorrected and uncorrected <= reading.corrected:
                found = found[0], "corrected", found[2]
            uncorrected -= reading.corrected
            finding, excerpt = self._finding(reply, reading)
            if finding in ("repeats", "unclear"):
                uncorrected |= reading.wrong.keys() or set(self._scope.mistake.claims)
            if finding and (found is None or list(EXPOSURES).index(finding) <= list(EXPOSURES).index(found[1])):
                found = reply, finding, excerpt
        if found is None:
            return None
        listed = ticket.id, ticket.number, ticket.revision, name_of(ticket.customer), ticket.subject
        return AffectedReply(*listed, found[0], found[0].checkpoint_id or ticket.checkpoint_id, found[1], found[2])

    def _finding(self, reply: SentReply, reading: Comparison) -> tuple[Exposure | None, str]:
        mistake, echoes = self._scope.mistake, list(reading.wrong.values())
        if not any(source in self._wrong_sources for source in reply.sources):
            if not (reply.by_hand and echoes and reply.created_at >= self._scope.versions[0].created_at):
                return None, ""
            sure = [echo for echo in _quoted(reading) if not self._is_true_elsewhere(echo.claim)]
            return "repeats" if sure else "similar", (sure or echoes)[0].sentence
        if echoes:
            return "repeats", echoes[0].sentence
        # Until the article is corrected, nothing shows which part of it is wrong.
        if self._scope.wrong is self._scope.current:
            return "unclear", ""
        if reading.corrected and reply.by_hand:
            return "corrected", ""
        # A person chose these words, and may have known better. The assistant had only the wrong article to go by.
        if reply.by_hand:
            return "similar" if reading.touching else "clear", reading.touching
        may_say_it = reading.touching or reading.corrected or not reading.traced or not mistake.claims
        return "unclear" if mistake.exists and may_say_it else "clear", reading.touching

    def _is_true_elsewhere(self, claim: WrongSentence) -> bool:
        """Whether a published article still says it, in which case staff may have been speaking of that one."""
        if claim not in self._true_elsewhere:
            holding = (
                select(ArticleHead.id).join(ArticleVersion, IS_CURRENT).where(ArticleVersion.status == "published")
            )
            holding = holding.where(ArticleVersion.text.contains(claim.wrong.text, autoescape=True))
            self._true_elsewhere[claim] = self._session.scalar(holding.limit(1)) is not None
        return self._true_elsewhere[claim]


def _quoted(reading: Comparison) -> list[SentenceMatch]:
    return [echo for echo in reading.wrong.values() if echo.how == "quotes"]


def _tickets_where_staff_echo(session: Session, scope: RecallScope) -> set[UUID]:
    """Staff also repeat an article from memory, or in another program. The search index narrows those replies down."""
    query = " | ".join(filter(None, map(_search_for, scope.mistake.claims[:MOST_SEARCHED])))
    if not query:
        return set()
    matching = select(TicketWords.ticket_id).where(TicketWords.words.bool_op("@@")(cast(query, TSQUERY)))
    written = select(Message.ticket_id, Message.text).where(
        STAFF_MESSAGE, Message.ticket_id.in_(matching), Message.created_at >= scope.versions[0].created_at
    )
    return {ticket_id for ticket_id, text in session.connection().execute(written) if scope.mistake.read(text).wrong}


def _search_for(claim: WrongSentence) -> str:
    """A wrong figure beside one of the sentence's longest words, or else three of those. Words hold no operators."""
    words = sorted(
        {word for word in search_words(claim.wrong.text) if word.isalpha()}, key=lambda word: (-len(word), word)
    )
    longest = [f"'{word[:5]}':*" if len(word) > 4 else f"'{word}'" for word in words[:5]]
    if not longest:
        return ""
    if claim.right and claim.wrong_figures:
        figures = (" & ".join(f"'{part}'" for part in search_words(figure)) for figure in sorted(claim.wrong_figures))
        return f"({' | '.join(figures)}) & ({' | '.join(longest)})"
    return " | ".join(" & ".join(some) for some in combinations(longest, min(len(longest), 3)))


def _earlier_recalls(session: Session, scope: RecallScope) -> tuple[set[UUID], dict[UUID, datetime]]:
    """The tickets that have a correction coming, and by ticket the time of the last recall of this same mistake."""
    same = _same_mistake(scope)
    query = select(Fork.ticket_id, STATE.in_((*UNSENT, "sending")), same, Recall.created_at).select_from(Fork)
    query = query.join(Recall).join(Ticket).where(Recall.article_id == scope.wrong.article_id).order_by(Recall.id)
    rows = session.connection().execute(query).all()
    return {row[0] for row in rows if row[1]}, {row[0]: row.created_at for row in rows if row[2]}
