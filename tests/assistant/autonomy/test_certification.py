import random
from dataclasses import replace
from statistics import mean

import numpy as np
import pytest

from ticket_agent.assistant.autonomy.betting import (
    REQUIRED_E_VALUE,
    THRESHOLDS,
    Bets,
    combine_e_values,
    threshold_index,
)
from ticket_agent.assistant.autonomy.calibration import Calibration
from ticket_agent.assistant.autonomy.evidence import Observation, reply_score
from ticket_agent.base.errors import InvalidInput

RIGHT, WRONG, WAITING = (Observation(1.0, "shipping", wrong) for wrong in (False, True, None))


def certify(observations, budget=0.05):
    calibration = Calibration(budget)
    calibration.add(observations)
    return calibration.certificate()


def drafts_until_certified(observations):
    calibration = Calibration(0.05)
    for count, observed in enumerate(observations, 1):
        calibration.add([observed])
        if calibration.pool.threshold is not None:
            return count
    return None


def test_no_threshold_is_earned_in_fewer_than_the_59_flawless_drafts_that_any_method_needs():
    assert 0.95**59 < 0.05 < 0.95**58
    assert 59 <= drafts_until_certified([RIGHT] * 200) <= 100


def test_with_flawless_drafts_the_forecast_counts_down_to_the_certificate():
    total = drafts_until_certified([RIGHT] * 200)
    for count in (0, 30, 58, total):
        certificate = certify([RIGHT] * count)
        assert certificate.reviewed == count
        assert certificate.needed == pytest.approx(total - count, abs=2)


def test_the_forecast_allows_for_errors_and_gives_up_on_a_rate_over_the_budget():
    drafts = ([RIGHT] * 39 + [WRONG]) * 50
    assert 120 + certify(drafts[:120]).needed == pytest.approx(drafts_until_certified(drafts), rel=0.3)
    assert certify(([RIGHT] * 9 + [WRONG]) * 20).needed is None


def test_a_rate_at_the_budget_is_certified_at_most_once_in_twenty_though_every_draft_is_a_look():
    chance = random.Random(0)
    runs = [drafts_until_certified(WRONG if chance.random() < 0.05 else RIGHT for _ in range(300)) for _ in range(300)]
    assert 0 < mean(count is not None for count in runs) <= 0.05


@pytest.mark.parametrize("weight", [1.0, 0.03])
@pytest.mark.parametrize("budget", [0.005, 0.05, 0.25])
def test_every_bet_is_fair_at_the_budget(budget, weight):
    after = {}
    for wrong in (False, True, None):
        bets = Bets.on(1)
        bets.settle(budget, wrong, weight)
        after[wrong] = bets.e_values()[0]
    handed_out = Bets.on(1)
    handed_out.settle(budget, False, 0)
    assert budget * after[True] + (1 - budget) * after[False] == pytest.approx(handed_out.e_values()[0])
    assert after[None] <= after[True] < after[False]


def test_the_wealth_paid_out_never_totals_more_than_one():
    bets = Bets.on(1)
    for _ in range(20_000):
        bets.settle(0.05, False, 0)
    assert 0.95 < bets.e_values()[0] <= 1


def test_trying_every_threshold_is_no_likelier_to_err_than_trying_one():
    chance = np.random.default_rng(0)
    # Each threshold by itself reaches the required e-value as often as a fair bet can.
    lucky = np.where(chance.random((5000, len(THRESHOLDS))) < 1 / REQUIRED_E_VALUE, REQUIRED_E_VALUE, 0)
    assert mean(bool(e_values.max() >= REQUIRED_E_VALUE) for e_values in lucky) > 0.5
    assert mean(bool(combine_e_values(e_values).max() >= REQUIRED_E_VALUE) for e_values in lucky) <= 0.05
    assert combine_e_values(np.ones(len(THRESHOLDS))).max() == pytest.approx(1)


def test_the_threshold_stops_above_the_scores_that_would_break_the_budget():
    drafts = [replace(RIGHT, score=0.9)] * 8 + [replace(RIGHT, score=0.6), replace(WRONG, score=0.45)]
    assert certify(drafts * 100).threshold == 0.475


def test_drafts_that_never_reach_the_highest_thresholds_still_earn_one():
    assert drafts_until_certified([replace(RIGHT, score=0.7)] * 200) < 150


def test_a_threshold_can_be_earned_after_a_bad_start():
    assert drafts_until_certified([WRONG, RIGHT] * 200 + [RIGHT] * 400) is not None


def test_drafts_that_still_wait_count_against_a_certificate_but_do_not_undo_one():
    assert certify(([RIGHT] * 9 + [WAITING]) * 30).threshold is None
    certificate = certify([RIGHT] * 120 + [WAITING] * 50)
    assert certificate.threshold is not None
    assert certificate.reviewed == 120


def test_a_calibration_fed_in_pieces_agrees_with_one_rebuilt_from_the_start(team):
    busy = team().earn()
    for rate in [0.01] * 300 + [0.5] * 100:
        busy.handle(0.9, 0)
        busy.handle(0.95, rate, busy.chance.choice(["refunds", *["shipping"] * 3]))
    resumed = Calibration(0.05)
    for at in range(0, len(busy.observations), 7):
        resumed.add(busy.observations[at : at + 7])
    assert resumed.certificate() == certify(busy.observations)


@pytest.mark.parametrize("budget", [0, 5, float("nan")])
def test_a_senseless_budget_is_refused(budget):
    with pytest.raises(InvalidInput, match="error budget"):
        Calibration(budget)


def test_the_score_falls_with_each_part_and_a_failed_check_reaches_no_threshold():
    assert reply_score(0.9, 0.9, True) > max(reply_score(0.8, 0.9, True), reply_score(0.9, 0.8, True))
    assert threshold_index(reply_score(1, 1, False)) == threshold_index(float("nan")) == len(THRESHOLDS)
