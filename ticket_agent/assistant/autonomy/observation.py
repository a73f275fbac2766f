"""What is known of a draft that went to review."""

from dataclasses import dataclass


def reply_score(confidence: float, fit: float, passed_checks: bool) -> float:
    """A reply is right only if its category and its article both are. Zero is below every threshold."""
    return confidence * fit if passed_checks else 0.0


@dataclass(frozen=True, slots=True)
class Observation:
    """Everything but `wrong` is recorded with the draft, before anyone decides."""

    score: float
    category: str
    # None while the draft waits for a decision.
    wrong: bool | None
    # The threshold in force for its category. None if every draft of that category was being reviewed.
    threshold: float | None = None
    # The audit share in force, whatever this draft's score and category. 1 if nothing at all was being sent.
    audit_share: float = 1.0

    @property
    def audited(self) -> bool:
        """Whether it would have been sent, had it not been drawn for review."""
        return self.threshold is not None and self.score >= self.threshold

    @property
    def weight(self) -> float:
        """Inverse to its chance of review, and scaled so that no draft of its moment could weigh more than 1."""
        return 1.0 if self.audited else self.audit_share

    @property
    def weight_in_category(self) -> float:
        return 1.0 if self.threshold is None else self.weight
