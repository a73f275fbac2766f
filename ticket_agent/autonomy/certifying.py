"""Keeping the certificate in step with the evidence, and the admin's choices."""

import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.autonomy import evidence
from ticket_agent.autonomy.certificate import Certificate
from ticket_agent.autonomy.ledger import Ledger
from ticket_agent.autonomy.trust import Trust, load_trust, setup_of
from ticket_agent.drafting.prompt import PROMPT_VERSION
from ticket_agent.errors import InvalidInput
from ticket_agent.outbox.queueing import queue_alert
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import Installation, announce_change, installation
from ticket_agent.tools.declarations import load_tools
from ticket_agent.triage.models import Category

# Certifying may take up this part of a worker's time.
DUTY = 0.05


def set_trust(session: Session, actor: Actor, *, budget: float, categories: Sequence[str], enabled: bool) -> Trust:
    actor.require("admin")
    Ledger(budget)
    if refused := set(categories) - set(_reviewed_categories(session, categories)):
        raise InvalidInput(
            f"{min(refused)[:100]!r} is not a category on “review each reply”, so it cannot earn autonomy."
        )
    row = session.get_one(Installation, 1, with_for_update=True, populate_existing=True)
    before = load_trust(session)
    trust = before.model_copy(update={"budget": budget, "categories": sorted(set(categories)), "enabled": enabled})
    # The old one says nothing about another budget or pool. Everything is reviewed until a worker has made the next.
    if (trust.budget, trust.categories) != (before.budget, before.categories):
        trust.certificate = None
    row.trust = trust.model_dump(mode="json")
    audit.record(session, "trust_set", actor=actor.name, budget=budget, categories=trust.categories, enabled=enabled)
    announce_change(session)
    return trust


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
        before = load_trust(session)
        if before.certificate and time.monotonic() < self._rest_until:
            return
        trust = before.model_copy(
            update={"setup": setup_of(self._settings, self._encoder_name, row.guidance, PROMPT_VERSION, self._tools)}
        )
        trust.stalled = trust.enabled and evidence.audits_are_stalled(session, trust.setup, trust.categories)
        seen = evidence.last_change(session), trust.setup, _reviewed_categories(session, trust.categories)
        if seen != self._seen or before.certificate is None:
            started = time.monotonic()
            trust.certificate = _certify(session, trust)
            self._rest_until = started + (time.monotonic() - started) / DUTY
        if trust != before:
            session.refresh(row, with_for_update=True)
            # An admin has changed the choices meanwhile. The next round starts from theirs.
            if load_trust(session) != before:
                return
            row.trust = trust.model_dump(mode="json")
            for news in _news(before, trust):
                audit.record(session, "autonomy", words=news)
                queue_alert(
                    session,
                    self._settings,
                    "autonomy.changed",
                    {"text": news, "url": self._settings.link("/settings/autonomy")},
                )
            announce_change(session)
        self._seen = seen


def _certify(session: Session, trust: Trust) -> Certificate:
    ledger = Ledger(trust.budget)
    ledger.add(evidence.observations(session, trust.setup, _reviewed_categories(session, trust.categories)))
    return ledger.certificate()


def _reviewed_categories(session: Session, names: Sequence[str]) -> list[str]:
    """A fixed threshold hides its best drafts from review, and "always a person" means what it says."""
    return sorted(session.scalars(select(Category.name).filter_by(policy="review").where(Category.name.in_(names))))


def _news(before: Trust, now: Trust) -> list[str]:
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
