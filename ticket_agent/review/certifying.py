"""Keeping the certificate in step with the evidence."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy import evidence
from ticket_agent.assistant.autonomy.calibration import Calibration
from ticket_agent.assistant.autonomy.certificate import Certificate
from ticket_agent.assistant.autonomy.settings import Autonomy, load_autonomy, setup_of
from ticket_agent.assistant.drafting.prompt import PROMPT_VERSION
from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.settings import Settings
from ticket_agent.storage import audit
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.models.triage import Category
from ticket_agent.tickets.outbox.enqueue import queue_alert

# Certifying may take up this part of a worker's time.
DUTY = 0.05


class Certifier:
    """A worker's chore. The ledger is read again from the start, since a label can change long after its draft."""

    def __init__(self, database: Database, settings: Settings, encoder_name: str) -> None:
        self._tools = load_tools(settings).fingerprint
        self._database, self._settings, self._encoder_name = database, settings, encoder_name
        self._seen: object = None
        self._rest_until = 0.0

    def renew(self) -> None:
        with self._database.exclusively("certifying", wait=False) as held, self._database.transaction() as session:
            if held:
                self._renew(session)

    def _renew(self, session: Session) -> None:
        row = installation(session)
        before = load_autonomy(session)
        if before.certificate and time.monotonic() < self._rest_until:
            return
        trust = before.model_copy(
            update={"setup": setup_of(self._settings, self._encoder_name, row.guidance, PROMPT_VERSION, self._tools)}
        )
        trust.stalled = trust.enabled and evidence.audits_are_stalled(session, trust.setup, trust.categories)
        seen = evidence.last_change(session), trust.setup, trust.budget, reviewed_categories(session, trust.categories)
        if seen != self._seen or before.certificate is None:
            started = time.monotonic()
            trust.certificate = certify(session, trust)
            self._rest_until = started + (time.monotonic() - started) / DUTY
        if trust != before:
            session.refresh(row, with_for_update=True)
            # An admin has changed the choices meanwhile. The next round starts from theirs.
            if load_autonomy(session) != before:
                return
            row.trust = trust.model_dump(mode="json")
            for news in _news(before, trust):
                report_news(session, self._settings, news)
            announce_change(session)
        self._seen = seen


def certify(session: Session, trust: Autonomy, *only: ColumnElement[bool]) -> Certificate:
    ledger = Calibration(trust.budget)
    pool = evidence.in_pool(trust.setup, reviewed_categories(session, trust.categories))
    ledger.add(evidence.observations(session, pool, *only))
    return ledger.certificate()


def reviewed_categories(session: Session, names: Sequence[str]) -> list[str]:
    """A fixed threshold hides its best drafts from review, and "always a person" means what it says."""
    return sorted(session.scalars(select(Category.name).filter_by(policy="review").where(Category.name.in_(names))))


def report_news(session: Session, settings: Settings, news: str) -> None:
    audit.record(session, "autonomy", words=news)
    queue_alert(session, settings, "autonomy.changed", {"text": news, "url": settings.link("/settings/autonomy")})


def _news(before: Autonomy, now: Autonomy) -> list[str]:
    if not (before.certificate and now.certificate):
        return []
    had, has = (trust.certificate is not None and trust.certificate.threshold is not None for trust in (before, now))
    news = {
        "Earned sending is paused: the model, encoder, guidance or tools changed, which needs fresh evidence": (
            before.is_sending and not has and before.setup != now.setup
        ),
        "Earned sending is suspended: audits show the error budget broken": (
            before.is_sending and not has and before.setup == now.setup
        ),
        "Earned sending is paused until the oldest audits are decided": now.stalled and not before.stalled,
        "The evidence supports sending without review": has and not had and now.enabled,
        "The evidence supports sending without review. An admin can turn it on": has and not had and not now.enabled,
    }
    suspended = sorted(now.certificate.suspended_categories - before.certificate.suspended_categories)
    return [words for words, happened in news.items() if happened] + [
        f"Earned sending of {name} replies is suspended: audits show the error budget broken"
        for name in suspended
        if now.enabled
    ]
