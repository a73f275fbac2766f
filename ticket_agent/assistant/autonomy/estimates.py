"""Estimates for the Insights charts. They describe the past and, unlike a certificate, guarantee nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from ticket_agent.assistant.autonomy.betting import CONFIDENCE, THRESHOLDS, threshold_index
from ticket_agent.assistant.autonomy.evidence import Observation


@dataclass(frozen=True)
class AuditedRate:
    audits: int
    wrong: int
    rate: float
    # The 95% Clopper-Pearson interval. Unlike the certificate, it is not valid under repeated looks.
    low: float
    high: float


@dataclass(frozen=True)
class TradeOff:
    threshold: float
    # The share of drafts at or above the threshold, audits included, and the share of those that are wrong.
    qualifying: float
    error_rate: float


def audited_rate(observations: Iterable[Observation]) -> AuditedRate | None:
    verdicts = [draft.wrong for draft in observations if draft.audited and draft.wrong is not None]
    if not verdicts:
        return None
    wrong, right, tail = sum(verdicts), verdicts.count(False), (1 - CONFIDENCE) / 2
    low = float(betaincinv(wrong, right + 1, tail)) if wrong else 0.0
    high = float(betaincinv(wrong + 1, right, 1 - tail)) if right else 1.0
    return AuditedRate(len(verdicts), wrong, wrong / len(verdicts), low, high)


def trade_off(observations: Iterable[Observation]) -> list[TradeOff]:
    """Estimates the trade-off at each threshold reached, highest first. An audit also represents unaudited replies."""
    drafts = np.zeros((2, len(THRESHOLDS) + 1))
    for draft in observations:
        if draft.wrong is not None:
            drafts[int(draft.wrong), threshold_index(draft.score)] += draft.weight / draft.audit_share
    reached, wrong = drafts.sum(axis=0).cumsum().tolist(), drafts[1].cumsum().tolist()
    return [
        TradeOff(threshold, reached[at] / reached[-1], wrong[at] / reached[at])
        for at, threshold in enumerate(THRESHOLDS)
        if reached[at]
    ]
