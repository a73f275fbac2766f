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

# The share of a worker's time that certifying may take.
TIME_SHARE = 0.05


class Certifier:
    """The chore that renews the certificate. It rereads all the evidence, because an old verdict can change."""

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
        setup = setup_of(self._settings, self._encoder_name, row.guidance, PROMPT_VERSION, self._tools)
        autonomy = before.model_copy(update={"setup": setup})
        autonomy.stalled = autonomy.enabled and evidence.audits_are_stalled(session, setup, autonomy.categories)
        seen = evidence.last_change(session), setup, autonomy.budget, reviewed_categories(session, autonomy.categories)
        if seen != self._seen or before.certificate is None:
            started = time.monotonic()
            autonomy.certificate = certify(session, autonomy)
            self._rest_until = started + (time.monotonic() - started) / TIME_SHARE
        if autonomy != before:
            session.refresh(row, with_for_update=True)
            # An admin has changed the settings meanwhile. The next renewal starts from the new settings.
            if load_autonomy(session) != before:
                return
            row.autonomy = autonomy.model_dump(mode="json")
            for news in _changes_to_report(before, autonomy):
                _report(session, self._settings, news)
            announce_change(session)
        self._seen = seen


def certify(session: Session, autonomy: Autonomy, *only: ColumnElement[bool]) -> Certificate:
    calibration = Calibration(autonomy.budget)
    pool = evidence.in_pool(autonomy.setup, reviewed_categories(session, autonomy.categories))
    calibration.add(evidence.observations(session, pool, *only))
    return calibration.certificate()


def reviewed_categories(session: Session, names: Sequence[str]) -> list[str]:
    """Only categories on review can earn autonomy. A fixed threshold would hide its best drafts from review."""
    return sorted(session.scalars(select(Category.name).filter_by(policy="review").where(Category.name.in_(names))))


def _report(session: Session, settings: Settings, news: str) -> None:
    audit.record(session, "autonomy", words=news)
    queue_alert(session, settings, "autonomy.changed", {"text": news, "url": settings.link("/settings/autonomy")})


def _changes_to_report(before: Autonomy, now: Autonomy) -> list[str]:
    if not (before.certificate and now.certificate):
        return []
    had, has = before.certificate.threshold is not None, now.certificate.threshold is not None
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
    # Set if the change holds back replies that are being sent automatically, although autonomy stays on.
    warning: str | None


def preview_autonomy(session: Session, *, budget: float, categories: Sequence[str], enabled: bool) -> AutonomyChange:
    """Works out what these settings would do, without saving them."""
    Calibration(budget)  # refuses a budget that is out of range
    if refused := set(categories) - set(reviewed_categories(session, categories)):
        raise InvalidInput(
            f"{min(refused)[:100]!r} is not a category on “review each reply”, so it cannot earn autonomy."
        )
    before = load_autonomy(session)
    autonomy = before.model_copy(update={"budget": budget, "categories": sorted(set(categories)), "enabled": enabled})
    # Another budget or other categories need a new certificate. If there is none yet, the first renewal makes it.
    if before.certificate and (autonomy.budget, autonomy.categories) != (before.budget, before.categories):
        autonomy.certificate = certify(session, autonomy)
    is_stricter = _threshold(autonomy.certificate) > _threshold(before.certificate)
    holds_back = before.is_sending and enabled and autonomy.categories and is_stricter
    return AutonomyChange(autonomy, _warning(session, before, autonomy) if holds_back else None)


def set_autonomy(
    session: Session, actor: Actor, settings: Settings, *, budget: float, categories: Sequence[str], enabled: bool
) -> AutonomyChange:
    actor.require("admin")
    row = lock_installation(session)
    change = preview_autonomy(session, budget=budget, categories=categories, enabled=enabled)
    row.autonomy = change.autonomy.model_dump(mode="json")
    audit.record(
        session, "trust_set", actor=actor.name, budget=budget, categories=change.autonomy.categories, enabled=enabled
    )
    if change.warning:
        _report(session, settings, f"The settings for earned autonomy were changed. {change.warning}")
    announce_change(session)
    return change


def _threshold(certificate: Certificate | None) -> float:
    """The score that a reply needs in order to be sent."""
    return math.inf if certificate is None or certificate.threshold is None else certificate.threshold


def _warning(session: Session, before: Autonomy, autonomy: Autonomy) -> str:
    was, now = _threshold(before.certificate), _threshold(autonomy.certificate)
    effect = (
        f"raises the score that a reply needs from {was:.2f} to {now:.2f}"
        if autonomy.is_sending
        else "stops earned sending"
    )
    waiting = sum(waiting_drafts(session, autonomy.setup, autonomy.categories).values())
    if waiting and _threshold(certify(session, autonomy, ~WAITING)) < now:
        cause = f"Drafts count as wrong until they are decided, and these categories have {waiting:,} waiting."
    else:
        cause = "Their decisions so far support no more at this budget."
    return f"This {effect} in all the chosen categories, since they share their evidence. {cause}"
