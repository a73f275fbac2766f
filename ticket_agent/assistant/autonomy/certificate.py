"""What the evidence allows, and the way that each draft goes because of it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Route:
    way: Literal["send", "audit", "review"]
    # To be stored with the draft, for its `Observation`.
    threshold: float | None
    audit_share: float


@dataclass(frozen=True)
class Certificate:
    # The lowest score that may be sent without review. None: not earned yet, or suspended.
    threshold: float | None
    # The part of the qualifying drafts that is reviewed all the same. 1 without a threshold.
    audit_share: float
    # Whether a threshold was withdrawn, and no other has been earned since.
    suspended: bool
    suspended_categories: frozenset[str]
    # Decided drafts in the pool, since the start or the last suspension.
    reviewed: int
    # About how many more would earn a threshold, if they go like the recent ones. None: at that rate, never.
    # 0 without a threshold: the decided drafts would do, and those that still wait hold it up.
    needed: int | None

    def route(self, score: float, category: str, draw: float) -> Route:
        """`draw` is uniform from 0 to 1, and must not depend on the ticket's content."""
        threshold = None if category in self.suspended_categories else self.threshold
        if threshold is None or not score >= threshold:
            return Route("review", threshold, self.audit_share)
        return Route("audit" if draw < self.audit_share else "send", threshold, self.audit_share)
