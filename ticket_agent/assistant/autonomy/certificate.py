"""What the evidence allows, and the way that each draft goes because of it."""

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


FULL_REVIEW = Route("review", None, 1.0)


class Autonomy(BaseModel):
    budget: float = 0.05
    categories: list[str] = []
    enabled: bool = False
    # From here on, the workers' findings. The certificate holds for this set-up alone.
    setup: str = ""
    certificate: Certificate | None = None
    # Audits have waited so long that they no longer protect anyone.
    stalled: bool = False

    @property
    def is_sending(self) -> bool:
        return (
            self.enabled
            and not self.stalled
            and self.certificate is not None
            and self.certificate.threshold is not None
        )

    def route(self, setup: str, category: str | None, score: float, draw: float) -> Route:
        if not (self.is_sending and self.certificate and setup == self.setup):
            return FULL_REVIEW
        route = self.certificate.route(score, category or "", draw)
        return route if category in self.categories else replace(route, way="review", threshold=None)


def load_autonomy(session: Session) -> Autonomy:
    return Autonomy.model_validate(installation(session).autonomy)


def setup_of(settings: Settings, encoder_name: str, guidance: str, prompt_version: int, tools: str) -> str:
    """Evidence counts only for the set-up under which it was gathered. A quoted draft depends on the encoder alone."""
    writing = (settings.model, settings.backup_model, guidance, prompt_version, tools) if settings.model else ()
    # Extensions' checks decide which drafts can be sent, so evidence gathered behind one does not hold without it.
    return hashlib.sha256(repr((encoder_name, *writing, *check_versions())).encode()).hexdigest()[:16]
