import json
import math

import pytest

from bench.faults.command import happenings, report
from bench.faults.judge import Violation, journeys, judge, recovery_seconds
from bench.faults.ledger import Arrival, Conversation, Decision, Ledger, Message, signed
from bench.faults.saboteur import schedule
from bench.faults.trial import Outcome, Plan, run_trial
from bench.faults.weakening import REMOVABLE
from tests.guards import CHECKOUT, weakened_copy

KINDS = 11
FIRST, SECOND = signed("An answer.", 1), signed("Another answer.", 2)


def test_one_fault_of_every_kind_loses_and_repeats_nothing():
    hurried = {"lease_seconds": 3, "settle_seconds": 0.5, "workers": 2}
    plan = Plan(150, KINDS, seconds_a_fault=1, outage_seconds=1, hang_seconds=2, settings=hurried)

    outcome = run_trial(plan)

    assert outcome.violations == []
    assert outcome.finished
    assert len({kind for kind, seconds in outcome.recoveries if seconds < math.inf}) == KINDS
    seen = happenings(outcome.ledger)
    for what in ("Follow-ups", "Repeated webhooks", "Decisions refused", "Replies sent again under their id"):
        assert seen[what] > 0, what


def talk(*, turns=1, decisions=(), arrivals=(), category="reviewed", status="answered"):
    """Message n is accepted at 10n seconds, a second after its post and a second before its draft."""
    messages = [
        Message(f"Question {n}", n, 10 * n - 1, 10 * n, 10 * n, 10 * n + 1, {draft}, ["t"])
        for n, draft in enumerate([FIRST, SECOND][:turns], 1)
    ]
    said = [{"author": "customer", "text": message.text} for message in messages]
    ticket = {"id": "t", "status": status, "category": category, "messages": said}
    return Conversation("ana", messages, list(decisions), list(arrivals), [ticket])


def automatic():
    return talk(category="automatic", arrivals=[reply()])


def reply(text=FIRST, reply_id="one", at=15, acknowledged=True):
    return Arrival(reply_id, text, at, acknowledged)


def approval(text=FIRST, outcome="won", revision=2, turn=1, at=12, handed_back=None):
    return Decision(revision, "approve", turn, text, at, outcome, handed_back)


def close(outcome="won"):
    return Decision(2, "close", 1, None, 12, outcome)


def verdict(conversation):
    return [violation.kind for violation in judge(conversation, ["automatic"])]


OWN_WORDS = signed("My own words.", 1)
SECOND_APPROVED, SECOND_REPLY = approval(SECOND, revision=5, turn=2, at=22), reply(SECOND, "two", 25)
CASES = {
    "an automatic reply": (automatic(), []),
    "a retry under one id": (talk(category="automatic", arrivals=[reply(acknowledged=False), reply(at=16)]), []),
    "an approved reply": (talk(decisions=[approval()], arrivals=[reply()]), []),
    "a close": (talk(decisions=[close()], status="closed"), []),
    "an approval whose answer was lost": (talk(decisions=[approval(outcome="unknown")], arrivals=[reply()]), []),
    "an overtaken approval": (talk(turns=2, decisions=[approval(), SECOND_APPROVED], arrivals=[SECOND_REPLY]), []),
    "an approval that came back with a failure": (
        talk(decisions=[approval(OWN_WORDS), approval(revision=4, handed_back=OWN_WORDS)], arrivals=[reply()]),
        [],
    ),
    "no reply": (talk(), ["lost"]),
    "a reply that was only refused": (talk(category="automatic", arrivals=[reply(acknowledged=False)]), ["lost"]),
    "a late reply to the first of two": (talk(turns=2, category="automatic", arrivals=[reply(at=25)]), ["lost"]),
    "a close that was refused": (talk(decisions=[close("refused")], status="closed"), ["lost"]),
    "a close that did not happen": (talk(decisions=[close("unknown")], status="review"), ["lost"]),
    "a dropped approval": (talk(decisions=[approval(OWN_WORDS), approval(revision=4)], arrivals=[reply()]), ["lost"]),
    "a retry under a new id": (talk(category="automatic", arrivals=[reply(), reply(reply_id="two")]), ["duplicated"]),
    "one id for two replies": (
        talk(turns=2, category="automatic", arrivals=[reply(), reply(SECOND, at=25)]),
        ["duplicated"],
    ),
    "two winners": (talk(decisions=[approval(), approval()], arrivals=[reply()]), ["duplicated"]),
    "a text that was written for someone else": (
        talk(category="automatic", arrivals=[reply(OWN_WORDS)]),
        ["unreviewed"],
    ),
    "no approval": (talk(arrivals=[reply()]), ["unreviewed"]),
    "a refused approval": (talk(decisions=[approval(outcome="refused")], arrivals=[reply()]), ["unreviewed"]),
    "a reply before its approval": (talk(decisions=[approval(at=16)], arrivals=[reply()]), ["unreviewed"]),
    "the loser's text": (
        talk(decisions=[close(), approval(outcome="unknown")], arrivals=[reply()], status="closed"),
        ["unreviewed"],
    ),
    "an automatic reply after review": (
        talk(category="automatic", decisions=[approval(outcome="refused")], arrivals=[reply()]),
        ["unreviewed"],
    ),
    "an approval after the next message": (
        talk(turns=2, decisions=[approval(at=21), SECOND_APPROVED], arrivals=[reply(at=23), SECOND_REPLY]),
        ["unreviewed"],
    ),
}


@pytest.mark.parametrize(("conversation", "kinds"), CASES.values(), ids=CASES)
def test_the_judge_on(conversation, kinds):
    assert verdict(conversation) == kinds


@pytest.mark.parametrize(("times", "kind"), [(0, "lost"), (2, "duplicated")])
def test_an_accepted_message_must_be_stored_once(times, kind):
    conversation = automatic()
    conversation.tickets[0]["messages"] *= times
    assert verdict(conversation) == [kind]


def test_a_repeated_webhook_must_name_the_same_ticket():
    conversation = automatic()
    conversation.messages[0].receipts.append("another")
    assert verdict(conversation) == ["duplicated"]


def test_a_draft_that_ended_after_the_next_message_may_not_be_sent():
    conversation = talk(turns=2, category="automatic", arrivals=[reply(at=23), SECOND_REPLY])
    assert verdict(conversation) == []
    conversation.messages[0].drafted_at = 22
    assert verdict(conversation) == ["unreviewed"]


def test_a_much_later_message_does_not_excuse_a_dropped_approval():
    conversation = talk(turns=2, decisions=[approval(), SECOND_APPROVED], arrivals=[SECOND_REPLY])
    conversation.messages[1].accepted_at = 500
    assert verdict(conversation) == ["lost"]


def test_recovery_takes_a_later_post_and_a_later_reply_without_a_reviewer():
    conversation = automatic()
    others = [talk(decisions=[approval()], arrivals=[reply(at=13)])]
    assert recovery_seconds(8, journeys([conversation, *others])) == 7
    assert recovery_seconds(8, journeys(others)) == math.inf
    conversation.messages[0].posted_at = 7
    assert recovery_seconds(8, journeys([conversation])) == math.inf


@pytest.mark.parametrize(
    ("violations", "recovery", "finished", "passes"),
    [
        ([], 29, True, True),
        ([Violation("lost", "ana", "a message")], 29, True, False),
        ([], 31, True, False),
        ([], math.inf, True, False),
        ([], 29, False, False),
    ],
)
def test_a_missed_target_fails_the_run(violations, recovery, finished, passes, capsys):
    assert report(Outcome(Ledger(), violations, [("web killed", recovery)], finished)) is passes
    figures = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert list(figures.items())[:3] == [("lost", len(violations)), ("duplicated", 0), ("unreviewed", 0)]


def test_the_seed_fixes_the_schedule():
    assert schedule("abc", 9, 60, seed=1) == schedule("abc", 9, 60, seed=1) != schedule("abc", 9, 60, seed=2)


@pytest.mark.parametrize("name", REMOVABLE)
def test_a_named_guard_is_gone_from_the_copy(name, tmp_path):
    copy = weakened_copy(tmp_path, REMOVABLE[name])
    for file, code, _ in REMOVABLE[name]:
        assert code in (CHECKOUT / file).read_text()
        assert code not in (copy / file).read_text()
