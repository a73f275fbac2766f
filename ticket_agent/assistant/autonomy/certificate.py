"""The certificate that the evidence supports, the admin's autonomy settings, and how they route each draft."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel
from sqlalchemy.orm import Session

from ticket_agent.assistant.checks.extensions import check_versions
from ticket_agent.base.settings import Settings
from ticket_agent.storage.installation import installation


@dataclass(frozen=True)
class Route:
    way: Literal["send", "audit", "review"]
    # These two are stored with the draft, because its `Observation` needs them for its weight.
    threshold: float | None
    audit_share: float


@dataclass(frozen=True)
class Certificate:
    # The lowest score that may be sent without review. None if no threshold is earned yet, or it is suspended.
    threshold: float | None
    # The share of drafts above the threshold that is reviewed anyway. It is 1 when there is no threshold.
    audit_share: float
    # Whether a threshold was withdrawn, and no other has been earned since.
    suspended: bool
    suspended_categories: frozenset[str]
    # The number of decided drafts since the start or the last suspension.
    reviewed: int
    # Roughly how many more drafts would earn a threshold at the recent error rate, or None if no number would. If this
    # is 0 and there is no threshold, the decided drafts would suffice, but undecided ones count against them.
    needed: int | None

    def route(self, score: float, category: str, draw: float) -> Route:
        """`draw` is a uniform random number from 0 to 1, which must not depend on the ticket's content."""
        threshold = None if category in self.suspended_categories else self.threshold
        if threshold is None or not score >= threshold:
            return Route("review", threshold, self.audit_share)
        return Route("audit" if draw < self.audit_share else "send", threshold, self.audit_share)


FULL_REVIEW = Route("review", None, 1.0)


class Autonomy(BaseModel):
    """Earned autonomy's settings and state, as stored on the installation's row."""

    budget: float = 0.05
    categories: list[str] = []
    enabled: bool = False
    # Workers compute the fields below. The certificate is valid only for this `setup_of` fingerprint.
    setup: str = ""
    certificate: Certificate | None = None
    # Sending pauses when audits stay undecided for too long, because they then detect nothing.
    stalled: bool = False

    @property
    def is_sending(self) -> bool:
        has_threshold = self.certificate is not None and self.certificate.threshold is not None
        return self.enabled and has_threshold and not self.stalled

    def route(self, setup: str, category: str | None, score: float, draw: float) -> Route:
        if not (self.is_sending and self.certificate and setup == self.setup):
            return FULL_REVIEW
        route = self.certificate.route(score, category or "", draw)
        return route if category in self.categories else replace(route, way="review", threshold=None)


def load_autonomy(session: Session) -> Autonomy:
    return Autonomy.model_validate(installation(session).autonomy)


def setup_of(settings: Settings, encoder_name: str, guidance: str, prompt_version: int, tools: str) -> str:
    """Fingerprints whatever shapes a draft, because evidence counts only for the set-up that produced it.

    Without a chat model, drafts are quoted and depend on the encoder alone.
    """
    writing = (settings.model, settings.backup_model, guidance, prompt_version, tools) if settings.model else ()
    # Extensions' checks decide which drafts can be sent, so evidence gathered behind one does not hold without it.
    return hashlib.sha256(repr((encoder_name, *writing, *check_versions())).encode()).hexdigest()[:16]
