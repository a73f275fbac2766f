"""Autonomy's evidence, a backtest and Insights say the same of each draft."""

from tests.support.mail_accounts import USER
from tests.support.mails import ANA, mail, sending_through
from tests.support.shop import ARTICLES, REFUND, SHIPPING, UNANSWERABLE
from tests.support.smtp_server import SmtpServer
from tests.workflow.replay.test_backtests import backtest, decided
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.channels.email.intake import receive_sent
from ticket_agent.review.going_live import set_shadow, undecided
from ticket_agent.review.insights.figures import read_figures
from ticket_agent.storage.accounts.roles import COMMAND_LINE

DRAFT = ARTICLES["refunds"][1]
GREETED = f"Hi Ana,\n\n{DRAFT}\n\nBest regards,\nRita"


def answer_by_mail(desk, number, text):
    """Staff's own reply, from their mail program, to the mail with this number."""
    raw = mail(text, USER, to=ANA, id=f"<re{number}@example.org>", in_reply_to=f"<{number}@example.com>")
    with desk.database.transaction() as session:
        assert receive_sent(session, desk.settings, parse_mail(raw), raw)


def judged(desk):
    """For each ticket: the verdict recorded for autonomy, the backtest's verdict, and the backtest's sent text."""
    report = backtest(desk, policies={"refunds": {"threshold": 0.1}})
    cases = desk.read(f"{report['path']}/tickets")["items"]
    recorded = "SELECT verdict FROM reviews WHERE ticket_id = '{}' ORDER BY id DESC LIMIT 1"
    return report, {
        case["ticket_id"]: (desk.value(recorded.format(case["ticket_id"])), case["fate"], case["sent_text"])
        for case in cases
    }


def test_each_kind_of_decision_has_one_verdict(desk, console):
    said_later = decided(desk, REFUND, text="You have 30 days to return it.")
    console.act(said_later, "verdict", reworded="true")
    expected = {
        decided(desk, REFUND): ("approved", "approved", DRAFT),
        decided(desk, REFUND, text=GREETED): ("reworded", "reworded", GREETED),
        said_later: ("reworded", "reworded", "You have 30 days to return it."),
        decided(desk, REFUND, category="shipping"): ("recategorised", "recategorised", DRAFT),
        decided(desk, REFUND, text="No."): ("edited", "rewritten", "No."),
        decided(desk, REFUND, "close"): ("closed", "closed", None),
        decided(desk, UNANSWERABLE, text="Saturn."): ("written", "written", "Saturn."),
        desk.ask(SHIPPING): (None, "automatic", ARTICLES["delivery-time"][1]),
    }
    report, found = judged(desk)
    assert found == expected
    with desk.database.reading() as session:
        [rates] = read_figures(session, desk.settings, 7).categories
    in_backtest = [report["counts"][f"more.{verdict}"] for verdict in rates._fields[2:]]
    assert list(rates[2:]) == in_backtest == [1, 2, 1, 1, 1]


def test_a_decision_in_shadow_mode_counts_and_a_draft_that_nobody_decided_does_not(desk):
    with desk.database.transaction() as session:
        set_shadow(session, COMMAND_LINE, True)
    approved, left = decided(desk, REFUND), desk.ask(REFUND)
    with desk.database.transaction() as session:
        set_shadow(session, COMMAND_LINE, False, close_up_to=undecided(session).latest_message)
    desk.work()
    report, found = judged(desk)
    assert found == {approved: ("approved", "approved", None), left: ("void", "undecided", None)}
    assert (report["counts"]["more.approved"], report["counts"]["more.closed"]) == (1, 0)
    assert desk.read(f"/tickets/{approved}/timeline")["items"][-1]["summary"].startswith("Sent nothing")


def test_an_approved_reply_that_never_arrived_stays_approved_and_is_not_said_to_be_sent(desk_with):
    with SmtpServer() as smtp:
        desk = desk_with(**sending_through(smtp))
        smtp.script("rcpt", "550 5.1.1 No such user")
        ticket = desk.mail(mail(REFUND))
        desk.work()
        desk.decide(ticket)
        desk.work()
    assert desk.decide(ticket, "close").status_code == 202
    desk.work()
    assert judged(desk)[1] == {ticket: ("approved", "approved", None)}


def test_an_answer_from_another_program_is_judged_by_its_words(desk):
    expected = {}
    for number, (text, verdict) in enumerate({DRAFT: "approved", GREETED: "reworded", "No.": "rewritten"}.items()):
        ticket = desk.mail(mail(REFUND, id=f"<{number}@example.com>"))
        desk.work()
        answer_by_mail(desk, number, text)
        desk.work()
        expected[ticket] = verdict, verdict, text
    assert judged(desk)[1] == expected
