"""Earned autonomy at work: renewing the certificate from verdicts, and applying an admin's settings."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy import evidence
from ticket_agent.assistant.autonomy.calibration import Calibration
from ticket_agent.assistant.autonomy.certificate import Autonomy, Certificate, load_autonomy, setup_of
from ticket_agent.assistant.autonomy.evidence import WAITING, waiting_drafts
from ticket_agent.assistant.drafting.prompt import PROMPT_VERSION
from ticket_agent.assistant.policy import lock_installation
from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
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
        autonomy = before.model_copy(
            update={"setup": setup_of(self._settings, self._encoder_name, row.guidance, PROMPT_VERSION, self._tools)}
        )
        autonomy.stalled = autonomy.enabled and evidence.audits_are_stalled(
            session, autonomy.setup, autonomy.categories
        )
        seen = (
            evidence.last_change(session),
            autonomy.setup,
            autonomy.budget,
            reviewed_categories(session, autonomy.categories),
        )
        if seen != self._seen or before.certificate is None:
            started = time.monotonic()
            autonomy.certificate = certify(session, autonomy)
            self._rest_until = started + (time.monotonic() - started) / DUTY
        if autonomy != before:
            session.refresh(row, with_for_update=True)
            # An admin has changed the choices meanwhile. The next round starts from theirs.
            if load_autonomy(session) != before:
                return
            row.autonomy = autonomy.model_dump(mode="json")
            for news in _news(before, autonomy):
                report_news(session, self._settings, news)
            announce_change(session)
        self._seen = seen


def certify(session: Session, autonomy: Autonomy, *only: ColumnElement[bool]) -> Certificate:
    ledger = Calibration(autonomy.budget)
    pool = evidence.in_pool(autonomy.setup, reviewed_categories(session, autonomy.categories))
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
    had, has = (
        autonomy.certificate is not None and autonomy.certificate.threshold is not None for autonomy in (before, now)
    )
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


@dataclass(frozen=True)
class AutonomyChange:
    autonomy: Autonomy
    # Set if replies are being sent without review, and this choice holds them back though it leaves the switch on.
    warning: str | None


def preview_autonomy(session: Session, *, budget: float, categories: Sequence[str], enabled: bool) -> AutonomyChange:
    """Changes nothing."""
    Calibration(budget)
    if refused := set(categories) - set(reviewed_categories(session, categories)):
        raise InvalidInput(
            f"{min(refused)[:100]!r} is not a category on “review each reply”, so it cannot earn autonomy."
        )
    before = load_autonomy(session)
    autonomy = before.model_copy(update={"budget": budget, "categories": sorted(set(categories)), "enabled": enabled})
    # The old certificate says nothing about another budget or pool. Without one, no worker has named the set-up yet.
    if before.certificate and (autonomy.budget, autonomy.categories) != (before.budget, before.categories):
        autonomy.certificate = certify(session, autonomy)
    holds_back = (
        before.is_sending and enabled and autonomy.categories and _bar(autonomy.certificate) > _bar(before.certificate)
    )
    return AutonomyChange(autonomy, _warning(session, before, autonomy) if holds_back else None)


def set_autonomy(
    session: Session, actor: Actor, settings: Settings, *, budget: float, categories: Sequence[str], enabled: bool
) -> AutonomyChange:
    actor.require("admin")
    row = lock_installation(session)
    choice = preview_autonomy(session, budget=budget, categories=categories, enabled=enabled)
    row.autonomy = choice.autonomy.model_dump(mode="json")
    audit.record(
        session, "trust_set", actor=actor.name, budget=budget, categories=choice.autonomy.categories, enabled=enabled
    )
    if choice.warning:
        report_news(session, settings, f"The settings for earned autonomy were changed. {choice.warning}")
    announce_change(session)
    return choice


def _bar(certificate: Certificate | None) -> float:
    """The score that a reply needs in order to be sent."""
    return math.inf if certificate is None or certificate.threshold is None else certificate.threshold


def _warning(session: Session, before: Autonomy, autonomy: Autonomy) -> str:
    was, now = _bar(before.certificate), _bar(autonomy.certificate)
    effect = (
        f"raises the score that a reply needs from {was:.2f} to {now:.2f}"
        if autonomy.is_sending
        else "stops earned sending"
    )
    waiting = sum(waiting_drafts(session, autonomy.setup, autonomy.categories).values())
    if waiting and _bar(certify(session, autonomy, ~WAITING)) < now:
        cause = f"Drafts count as wrong until they are decided, and these categories have {waiting:,} waiting."
    else:
        cause = "Their decisions so far support no more at this budget."
    return f"This {effect} in all the chosen categories, since they share their evidence. {cause}"
