from collections import Counter
from copy import deepcopy
from statistics import mean

import pytest
from scipy.stats import binomtest

from ticket_agent.assistant.autonomy.calibration import LEAST_AUDIT_SHARE, MOST_AUDIT_SHARE, Calibration
from ticket_agent.assistant.autonomy.certificate import Certificate
from ticket_agent.assistant.autonomy.evidence import Observation
from ticket_agent.review.insights.figures import audited_rate, trade_off

CERTIFICATE = Certificate(0.8, 0.1, False, frozenset({"refunds"}), 200, 0)


def observed(score, wrong):
    return Observation(score, "shipping", wrong, threshold=0.8, audit_share=0.1)


def test_a_qualifying_draft_is_audited_at_the_share_and_otherwise_sent():
    ways = Counter(CERTIFICATE.route(0.8, "shipping", draw / 100).way for draw in range(100))
    assert ways == {"audit": 10, "send": 90}


@pytest.mark.parametrize(
    ("certificate", "score", "category"),
    [
        (CERTIFICATE, 0.79, "shipping"),
        (CERTIFICATE, float("nan"), "shipping"),
        (CERTIFICATE, 1.0, "refunds"),
        (Calibration(0.05).certificate(), 1.0, "shipping"),
    ],
)
def test_anything_else_is_reviewed(certificate, score, category):
    assert certificate.route(score, category, 0.99).way == "review"


def test_fully_reviewed_drafts_below_the_threshold_do_not_outweigh_the_audits():
    # Each audit stands for ten drafts: 30 of 430 are wrong, though only 3 of the 70 reviewed ones are.
    calibration = Calibration(0.05)
    calibration.add(([observed(0.9, True)] * 3 + [observed(0.9, False)] * 37 + [observed(0.6, False)] * 30) * 60)
    assert calibration.certificate().threshold is None
    assert calibration.suspensions == 0


def test_errors_below_the_threshold_weigh_no_more_than_their_share_of_all_drafts():
    # Only 10 of the 430 drafts are wrong, although 10 of the 70 reviewed ones are.
    drafts = [observed(0.9, False)] * 40 + [observed(0.6, True), observed(0.6, False), observed(0.6, False)] * 10
    calibration = Calibration(0.05)
    calibration.add(drafts * 20)
    assert calibration.certificate().threshold <= 0.6
    trades = {trade.threshold: (trade.qualifying, trade.error_rate) for trade in trade_off(drafts)}
    assert trades[0.8] == pytest.approx((400 / 430, 0))
    assert trades[0.6] == pytest.approx((1, 10 / 430))
    assert max(trades) == 0.9


def test_audits_are_many_while_they_can_earn_a_lower_threshold_and_never_stop(team):
    busy, shares = team(), set()
    for _ in range(500):
        for score, rate in [(0.95, 0)] * 7 + [(0.6, 0.07)] * 3:
            busy.handle(score, rate)
        shares.add(busy.certificate.audit_share)
    assert MOST_AUDIT_SHARE in shares
    assert busy.certificate.threshold <= 0.6
    assert busy.certificate.audit_share == min(shares) == LEAST_AUDIT_SHARE


def test_the_audited_rate_counts_decided_audits_alone():
    found = audited_rate(
        [observed(0.9, True)] * 3 + [observed(0.9, False)] * 97 + [observed(0.9, None), observed(0.5, True)]
    )
    assert (found.audits, found.wrong, found.rate) == (100, 3, 0.03)
    assert (found.low, found.high) == pytest.approx(binomtest(3, 100).proportion_ci())
    assert audited_rate([observed(0.9, False)]).low == 0
    assert audited_rate([observed(0.9, True)]).high == 1
    assert audited_rate([observed(0.5, True)]) is None
    assert trade_off([]) == []


def test_a_shift_to_30_percent_wrong_suspends_within_40_audits_in_95_percent_of_runs(team):
    earned = team().earn()
    caught = []
    for _ in range(600):
        calibration = deepcopy(earned.calibration)
        calibration.add(observed(0.9, earned.chance.random() < 0.3) for _ in range(40))
        caught.append(calibration.suspensions > 0)
    assert mean(caught) >= 0.95


def test_a_steady_rate_of_half_the_budget_is_seldom_suspended(team):
    busy, suspended = team().earn(), 0
    for _ in range(100_000):
        suspended += busy.handle(0.9, 0.025) == "review"
    assert suspended < 10_000


def test_a_suspension_lasts_until_fresh_evidence_earns_a_threshold(team):
    busy = team().earn()
    for _ in range(3000):
        busy.handle(0.9, 0.3)
    assert busy.certificate.suspended
    assert busy.certificate.needed is None

    ways = [busy.handle(0.9, 0) for _ in range(1000)]
    assert ways.index("send") >= 59
    assert not busy.certificate.suspended


def test_a_bad_category_is_suspended_and_resumed_while_the_others_go_on(team):
    busy = team().earn()

    def ways_with(refund_errors):
        ways = []
        for _ in range(600):
            ways += [("shipping", busy.handle(0.9, 0)) for _ in range(20)]
            ways.append(("refunds", busy.handle(0.9, refund_errors, "refunds")))
        return set(ways[-500:]) - {("shipping", "audit"), ("refunds", "audit")}

    assert ways_with(0.6) == {("shipping", "send"), ("refunds", "review")}
    assert busy.certificate.suspended_categories == {"refunds"}
    assert ways_with(0) == {("shipping", "send"), ("refunds", "send")}
    assert busy.calibration.suspensions == 0


def test_errors_below_the_threshold_and_audits_that_wait_raise_no_alarm(team):
    calibration = team().earn().calibration
    calibration.add([observed(0.5, True), observed(0.9, None)] * 100)
    assert not calibration.certificate().suspended
    calibration.add([observed(0.9, True)] * 5)
    assert calibration.certificate().suspended


def test_a_few_errors_close_together_bring_more_audits_until_the_doubt_is_settled():
    calibration, shares = Calibration(0.05), []
    for drafts in ([observed(0.9, False)] * 500, [observed(0.9, True)] * 3, [observed(0.9, False)] * 20):
        calibration.add(drafts)
        shares.append(calibration.certificate().audit_share)
    assert shares == [LEAST_AUDIT_SHARE, MOST_AUDIT_SHARE, LEAST_AUDIT_SHARE]


def test_a_category_known_to_be_wrong_is_suspended_although_the_pool_passes():
    calibration = Calibration(0.05)
    calibration.add([Observation(0.95, "bad", True)] * 15 + [Observation(0.95, "good", False)] * 1500)
    certificate = calibration.certificate()
    assert [certificate.route(0.95, name, 0.999).way for name in ("bad", "good")] == ["review", "send"]
