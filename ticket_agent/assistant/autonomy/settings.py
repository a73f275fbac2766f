"""What an admin has allowed, and what the evidence supports just now. Kept on the installation's row."""

import hashlib
from dataclasses import replace

from pydantic import BaseModel
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import Certificate, Route
from ticket_agent.base.settings import Settings
from ticket_agent.storage.installation import installation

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
    return Autonomy.model_validate(installation(session).trust)


def setup_of(settings: Settings, encoder_name: str, guidance: str, prompt_version: int, tools: str) -> str:
    """Evidence counts only for the set-up under which it was gathered. A quoted draft depends on the encoder alone."""
    writing = (settings.model, settings.backup_model, guidance, prompt_version, tools) if settings.model else ()
    return hashlib.sha256(repr((encoder_name, *writing)).encode()).hexdigest()[:16]
