"""A backtest's report: where the candidate differs from today's set-up, and what reviewers did with those tickets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy import case as case_when
from sqlalchemy.orm import Session

from ticket_agent.assistant.tools.session import MOST_STEPS
from ticket_agent.base.errors import NotFound
from ticket_agent.base.reasons import explain
from ticket_agent.base.text.plurals import counted
from ticket_agent.storage.models.replay import Backtest
from ticket_agent.storage.models.replay import BacktestCase as Case
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.workflow.replay.backtests.planning import Candidate, find_backtest

# The most calls in one run: a second opinion and a draft from each of two models, one rewrite and one summary.
MOST_CALLS_A_RUN = 6

DONE = Case.status == "done"
MORE = DONE & Case.would_send & ~Case.sends_today
APPROVED = MORE & (Case.fate == "approved")
CHANGED = DONE & Case.draft_differs & Case.todays_draft.is_not(None) & Case.new_draft.is_not(None)
_PARTS = {
    "reworded": "of those, reviewers only reworded",
    "rewritten": "of those, reviewers rewrote",
    "recategorised": "of those, reviewers put in another category",
    "closed": "of those, reviewers closed without a reply",
    "written": "of those had no draft, and staff wrote the reply",
}


def _by_verdict(name: str, group: ColumnElement[bool]) -> dict[str, tuple[str, ColumnElement[bool]]]:
    return {f"{name}.{verdict}": (words, group & (Case.fate == verdict)) for verdict, words in _PARTS.items()}


# Each line of the report, with its words and its condition. A dotted name is a part of the group before the dot.
GROUPS: dict[str, tuple[str, ColumnElement[bool]]] = {
    "more": ("more would be sent without review", MORE),
    "more.approved": ("of those, reviewers approved as drafted", APPROVED & (Case.new_draft == Case.old_draft)),
    "more.unseen": ("of those have another draft than the one approved", APPROVED & (Case.new_draft != Case.old_draft)),
    **_by_verdict("more", MORE),
    "fewer": ("would wait for review, and would not today", DONE & ~Case.would_send & Case.sends_today),
    "changed": ("would get a different answer", CHANGED),
    "changed.sent": (
        "of those went out as they were drafted",
        CHANGED & Case.fate.in_(("approved", "automatic")) & Case.sent_text.is_not(None),
    ),
    **_by_verdict("changed", CHANGED),
    "reworded": (
        "would be worded differently, from the same articles",
        DONE & ~Case.draft_differs & (Case.new_draft != Case.todays_draft),
    ),
    "gained": (
        "would get a draft, and get none today",
        DONE & Case.todays_draft.is_(None) & Case.new_draft.is_not(None),
    ),
    "lost": ("would get no draft, and get one today", DONE & Case.todays_draft.is_not(None) & Case.new_draft.is_(None)),
    "failed": ("could not be run", Case.status == "failed"),
    "all": ("tickets were compared", DONE),
}
DIFFERENCES = ("more", "fewer", "changed", "reworded", "gained", "lost")
COLUMNS = ("question", "category", "fate", "old_draft", "sent_text", "new_draft", "would_send")
TODAYS_COLUMNS = ("todays_draft", "sends_today")


@dataclass(frozen=True)
class Report:
    backtest: Backtest
    candidate: Candidate
    tickets: int
    running: int
    model_calls: int
    counts: dict[str, int]
    # If no case could be run, the reason that the first one gave.
    failure: str

    @property
    def id(self) -> int:
        return self.backtest.id

    @property
    def status(self) -> str:
        if self.backtest.stage != "started":
            return self.backtest.stage
        return "running" if self.running else "done" if self.counts["all"] else "failed"

    @property
    def _redrafts_all(self) -> bool:
        return self.candidate.model is not None or self.candidate.guidance is not None

    @property
    def expected_calls(self) -> int:
        """An estimate. There are fewer where no article fits, and more where triage is unsure or a check fails."""
        return self.tickets * self.backtest.uses_model * (2 if self._redrafts_all else 1)

    @property
    def most_calls(self) -> int:
        """A change of policy alone needs no second round of calls, because both sides ask the model the same."""
        runs = 2 if self._redrafts_all or self.candidate.articles else 1
        calls_a_run = MOST_CALLS_A_RUN + MOST_STEPS * self.backtest.uses_tools
        return self.tickets * self.backtest.uses_model * runs * calls_a_run

    @property
    def cost(self) -> str:
        calls = f"about {counted(self.expected_calls, 'model call')}"
        if self.candidate.articles and not self._redrafts_all:
            calls += ", one more for each ticket that finds a changed article"
        calls += f", and {self.most_calls:,} at most"
        return f"{counted(self.tickets, 'ticket')}, {calls if self.expected_calls else 'no model calls'}."

    @property
    def headline(self) -> str:
        counts = self.counts
        if self.status == "failed":
            return f"No ticket could be compared. {self.failure or 'None has a question that was sorted and decided.'}"
        more = f"{counts['more']:,} more would be sent without review"
        if counts["more"]:
            more += f"; reviewers rewrote {counts['more.rewritten']:,} of those"
            more += f", recategorised {counts['more.recategorised']:,}" if counts["more.recategorised"] else ""
            more += f", and closed {counts['more.closed']:,}" if counts["more.closed"] else ""
        others = [f"{counts[name]:,} {GROUPS[name][0]}" for name in (*DIFFERENCES[1:], "failed") if counts[name]]
        if self.status == "done" and not (counts["more"] or others):
            others = ["Nothing would change"]
        return ". ".join([more, *others]) + "."

    @property
    def lines(self) -> list[tuple[str, int, str]]:
        return [(name, self.counts[name], words) for name, (words, _) in GROUPS.items() if self.counts[name]]


def read_report(session: Session, backtest_id: int) -> Report:
    backtest = find_backtest(session, backtest_id)
    conditions = [true(), Case.status == "running", *(condition for _, condition in GROUPS.values())]
    calls, tickets, running, *counts = session.execute(
        select(func.sum(Case.model_calls), *map(func.count().filter, conditions)).where(Case.backtest_id == backtest.id)
    ).one()
    candidate = Candidate.model_validate(backtest.candidate)
    by_group = dict(zip(GROUPS, counts, strict=True))
    failed = cases_in(session, backtest.id, "failed", limit=1) if by_group["failed"] and not by_group["all"] else []
    failure = explain(failed[0][0].review_reason) if failed else ""
    return Report(backtest, candidate, tickets, running, calls or 0, by_group, failure)


def cases_in(
    session: Session, backtest_id: int, group: str, *, offset: int = 0, limit: int | None = None
) -> Sequence[tuple[Case, int]]:
    """The cases in one of `GROUPS`, each with its ticket's number."""
    if group not in GROUPS:
        raise NotFound(f"The groups are {', '.join(GROUPS)}.")
    query = select(Case, Ticket.number).join(Ticket).where(Case.backtest_id == backtest_id, GROUPS[group][1])
    return session.execute(query.order_by(Ticket.number).offset(offset).limit(limit)).all()


def as_table(session: Session, backtest_id: int) -> tuple[list[str], Iterator[list[object]]]:
    """The headings and rows for a CSV file: each case that was run or that failed, with the groups that it is in."""
    names = (*DIFFERENCES, "failed")
    groups = func.concat_ws(" ", *(case_when((GROUPS[name][1], name)) for name in names))
    query = select(Case, Ticket.number, groups).join(Ticket).where(Case.status.in_(("done", "failed")))
    query = query.where(Case.backtest_id == find_backtest(session, backtest_id).id).order_by(Ticket.number)
    rows = (
        [
            number,
            case.ticket_id,
            *(getattr(case, name) for name in COLUMNS),
            explain(case.review_reason),
            *(getattr(case, name) for name in TODAYS_COLUMNS),
            in_groups,
        ]
        for case, number, in_groups in session.execute(query).all()
    )
    return ["number", "ticket", *COLUMNS, "review_reason", *TODAYS_COLUMNS, "groups"], rows
