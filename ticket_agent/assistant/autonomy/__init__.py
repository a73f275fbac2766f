"""Earned autonomy: using reviewers' verdicts to certify a score above which drafts may be sent without review.

`evidence` reads the verdicts, `calibration` tests them with the statistics in `betting`, and `certificate` applies the
result to each draft. docs/autonomy.md states the guarantee and its assumptions.
"""
